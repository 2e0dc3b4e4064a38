import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from symgeo.numerics.extremes import extremes


@given(arrays(float, st.tuples(st.integers(1, 3), st.integers(1, 200))))
def test_the_extremes_are_numpys_in_any_layout(values):
    for view in (values, values.T, values[:, ::2]):
        np.testing.assert_array_equal(extremes(view), [view.min(), view.max()])
