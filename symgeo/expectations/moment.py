"""`Moment` is defined with the parser, which needs it for the incomplete gamma function."""

from symgeo.specification.moment import Moment

__all__ = ["Moment"]
