import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import INPUTS, SAMPLE_A, posix_only

import symgeo

A = " ".join(map(str, SAMPLE_A))
SEPARATED = "Cured;Dose\n" + "0;0\n" * 4 + "1;1\n" * 4
COMMAND = [sys.executable, "-m", "symgeo"]


def parsed(ended):
    return json.loads(ended.out, parse_constant=pytest.fail)


def test_with_no_data_the_example_is_fitted_by_every_method(run):
    code, out, err = run("fit", "gamma")
    shape = stats.gamma.fit(symgeo.datasets.load("aircondit7"), floc=0)[0]
    assert code == 0 and "aircondit7" in err
    assert " ".join(out.splitlines()[2].split()) == (
        "rstar* mle cox_snell firth median jeffreys diffusion frechet"
    )
    assert f" {shape:.6g}" in " ".join(out.split())


@pytest.mark.parametrize("file", [[], ["-"]])
def test_json_follows_the_contract(run, file):
    options = [
        "--method",
        "mle",
        "--method",
        "cox_snell",
        "--estimate",
        "sigma**2",
        "--level",
        "0.9",
        "--json",
    ]
    fits = parsed(run("fit", "normal", *file, *options, piped=A))["fits"]
    assert list(fits) == ["mle", "cox_snell"]
    assert fits["mle"]["params"] == pytest.approx({"mu": SAMPLE_A.mean(), "sigma": SAMPLE_A.std()})
    assert fits["mle"]["se"]["mu"] == pytest.approx(SAMPLE_A.std() / np.sqrt(8))
    assert fits["mle"]["mc_error"] == {"mu": 0, "sigma": 0}
    reach = SAMPLE_A.std() * np.sqrt(np.expm1(stats.chi2(1).ppf(0.9) / 8))
    assert fits["mle"]["intervals"]["mu"] == pytest.approx(
        SAMPLE_A.mean() + np.array([-reach, reach]), rel=1e-4
    )
    assert fits["cox_snell"]["estimates"]["sigma**2"]["value"] == pytest.approx(
        SAMPLE_A.var() * 9 / 8, rel=1e-4
    )


def test_json_stays_valid_on_an_edge_and_on_an_error(run):
    assert parsed(run("fit", "bernoulli", "--method", "mle", "--json", piped="0 0 0"))["fits"]
    assert "row 2" in parsed(run("fit", "gamma", "--json", piped="1 -2 3"))["error"]


def test_a_refusal_does_not_hide_the_other_methods(run):
    words = ("fit", "bernoulli", "--formula", "cured ~ dose")
    code, out, _ = run(*words, "--at", "DOSE=1", piped=SEPARATED)
    assert code == 0 and "Refused (mle, rstar, cox_snell)" in out and "firth*" in out
    assert "-2.19722" in out and "4.39445" in out
    ended = run(*words, "--method", "mle", "--method", "firth", "--json", piped=SEPARATED)
    assert ended.code == 1 and list(parsed(ended)["fits"]) == ["firth"]
    assert "dose" in parsed(ended)["refusals"]["mle"]


def test_censoring_and_weights_are_read_from_columns(run):
    rows = "Hours,Failed,N\n2,1,2\n3,1,1\n5,1,1\n7,0,3\n"
    ended = run(
        *["fit", "weibull", "--event", "failed", "--weights", "n", "--method", "mle", "--json"],
        piped=rows,
    )
    shape, _, scale = stats.weibull_min.fit(stats.CensoredData([2, 2, 3, 5], right=[7] * 3), floc=0)
    found = parsed(ended)["fits"]["mle"]["params"]
    assert found == pytest.approx({"shape": shape, "scale": scale}, rel=1e-3)


def test_tau_and_a_box_reach_the_methods_that_take_them(run):
    words = "fit bernoulli --tau 0.5 --box p=0.5: --method mle --method diffusion --json"
    fits = parsed(run(*words.split(), piped="0 0 0 1"))["fits"]
    assert fits["mle"]["params"]["p"] == 0.5 < fits["diffusion"]["params"]["p"]
    assert fits["diffusion"]["tau"] == 0.5


def test_a_missing_value_is_reported_and_dropped_only_on_request(run):
    rows = "A title\n\nx,note\n1,a\n,b\n3,\n8,c\n"
    code, _, err = run("fit", "normal", piped=rows)
    assert code == 1 and "row 2 (line 5)" in err and "--drop-missing" in err
    ended = run("fit", "normal", "--drop-missing", "--method", "mle", "--json", piped=rows)
    assert parsed(ended)["fits"]["mle"]["params"]["mu"] == pytest.approx(4)
    assert "Left out 1 row" in ended.err
    assert (
        "Left out 1 row"
        in run("fit", "normal", "--drop-missing", "--save", "a.json", piped=rows).out
    )
    assert "Left out 1 row" in symgeo.load("a.json").summary()


def test_a_fit_is_saved_and_drawn(run):
    assert (
        run(
            *["fit", "normal", "darwin", "--method", "mle", "--save", "a.json", "--plot", "a.png"]
        ).code
        == 0
    )
    assert symgeo.load("a.json").params["mu"] == pytest.approx(314 / 15)
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_names_are_never_markup(run):
    out = run("fit", "normal", "--method", "mle", piped="[/b] :smile: \x1b[2J\n1\n2\n4\n").out
    assert "[/b] :smile:" in out and "\x1b" not in out


@pytest.mark.parametrize(
    ("words", "piped", "code", "cause"),
    [
        ("gama", "", 2, "Did you mean gamma"),
        ("gamma --colour red", "", 2, "--colour"),
        ("gamma --tol much", "", 2, "much"),
        ("gamma --method best", A, 2, "'best'"),
        ("gamma --method mle --tau 1", A, 2, "tau"),
        ("gamma --box shape=3", A, 2, "LOW:HIGH"),
        ("gamma --level 95", A, 2, "0.95"),
        ("gamma --estimate shap", A, 1, "'shap'"),
        ("gamma absent.csv", "", 1, "absent.csv"),
        ("absent.toml", "", 1, "absent.toml"),
        ("gamma -", "", 1, "no data"),
        ("gamma", "a,b\n1,2\n3,4\n", 1, "--column"),
        ("gamma", "1,5\n3,4\n", 1, "--decimal"),
        ("gamma", "4 4 4 4", 1, "--fix shape="),
        ("gamma --method mle --save absent/a.json", A, 1, "Cannot write"),
        ("gamma --method mle --plot a.oops", A, 2, "oops"),
    ],
)
def test_an_error_is_one_line_with_its_cause(run, words, piped, code, cause):
    ended = run("fit", *words.split(), piped=piped)
    assert (ended.code, ended.out, ended.err.count("\n")) == (code, "", 1)
    assert cause in ended.err


def test_a_plain_fit_imports_nothing_heavy(tmp_path):
    (tmp_path / "a.csv").write_text("hours\n" + A.replace(" ", "\n"))
    script = (
        "import sys; from symgeo.cli.app import main; main(['fit', 'gamma', 'a.csv']);"
        "sys.exit(' '.join({'sympy', 'scipy', 'pandas', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    ended = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([*COMMAND, "models"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")


@posix_only
def test_ctrl_c_is_quiet(tmp_path):
    os.mkfifo(path := tmp_path / "slow.csv")
    process = subprocess.Popen(
        [*COMMAND, "fit", "gamma", path],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with path.open("w"):  # returns once the command is reading
        process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=30)[1], process.returncode) == (b"", 130)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (
            "weibull life.csv --event 'State F or S' --weights 'number in state'",
            [1.724839, 6260.854],
        ),
        (
            "weibull life.csv --event \"state f or s == 'F'\" --weights 'Number in State'",
            [1.724839, 6260.854],
        ),
        (
            "weibull start-end.csv --column start --upper end --weights frequency",
            [1.29668, 850.132],
        ),
        ("lognormal nondetects.csv", [-0.0619937, 1.319881]),
        ("gumbel peaks.rdb --column peak_va --missing drop", [2790.08, 1278.01]),
        (
            "gumbel station.csv --column EMXT --missing-codes -9999 --missing drop",
            [35.0177, 1.36876],
        ),
    ],
)
def test_files_as_their_fields_save_them_are_fitted(run, words, expected):
    model, name, *options = shlex.split(words)
    ended = run("fit", model, str(INPUTS / name), *options, "--method", "mle", "--json")
    assert list(parsed(ended)["fits"]["mle"]["params"].values()) == pytest.approx(
        expected, rel=1e-5
    )


def test_the_advice_of_a_refusal_can_be_pasted(run):
    rows = "t,$(s) x\n1,a\n2,b\n4,b\n7,b\n"
    advice = (
        run("fit", "weibull", "--event", "$(s) x", piped=rows).err.rstrip(".\n").split(" or ")[-1]
    )
    assert shlex.split(advice) == ["--event", "$(s) x == 'b'"] and advice.startswith("--event '")
    ended = run("fit", "weibull", *shlex.split(advice), "--method", "mle", piped=rows)
    assert "holds in 3 of 4 rows" in ended.out


def test_a_value_that_the_model_refuses_is_given_with_its_line(run):
    ended = run("fit", "gamma", "--missing", "drop", piped="Title\n\nx\n1\nNA\n-2\n3\n")
    assert "row 3 (line 6: -2)" in ended.err


def test_each_group_gets_its_own_fit_and_one_refusal_hides_no_other(run):
    rows = "site,x\n01,1\n1,5\n01,2\n1,9\n01,6\n1,10\n02,NA\n,4\n"
    words = ("fit", "normal", "--by", "site", "--method", "mle", "--missing", "drop")
    ended = run(*words, "--json", piped=rows)
    groups = parsed(ended)["groups"]
    assert ended.code == 1 and list(groups) == ["01", "1", "02"] and "error" in groups["02"]
    assert [groups[k]["fits"]["mle"]["params"]["mu"] for k in ("01", "1")] == pytest.approx([3, 8])
    out = run(*words, piped=rows).out
    assert "site = 01, n = 3" in out and "Left out 1 row with no site" in out


def test_a_one_sided_bound_is_an_end_of_the_interval_with_twice_the_tail(run):
    words = ("fit", "gamma", "--method", "mle", "--estimate", "quantile(0.1)", "--json")
    bound, both = (
        parsed(run(*words, *more, piped=A))["fits"]["mle"]
        for more in (["--side", "lower"], ["--level", "0.9"])
    )
    assert bound["intervals"]["shape"] == [pytest.approx(both["intervals"]["shape"][0]), None]
    assert bound["estimates"]["quantile(0.1)"]["interval"][0] == pytest.approx(
        both["estimates"]["quantile(0.1)"]["interval"][0]
    )
    out = run(*words[:-1], "--side", "lower", piped=A).out
    assert "95% lower bound" in out and "high" not in out


@pytest.mark.parametrize(
    "words",
    [
        "fit gamma data.png --save data.png",
        "fit gamma data.png --plot ./folder/../data.png",
        "fit gamma data.png --plot data",
        pytest.param("fit gamma data.png --save soft", marks=posix_only),
        pytest.param("fit gamma soft --save hard", marks=posix_only),
        "fit model.toml data.png --save model.toml",
        "fit gamma data.png --save new.svg --plot new.svg",
        "study poisson --formula y~x --truth 0 1 --design data.png --csv hard",
        "study model.toml --truth 1 --latex model.toml",
        "study gamma --truth 2 1 --checkpoint state --csv state",
    ],
)
def test_no_command_writes_over_a_file_that_it_reads(run, words):
    texts = {"data.png": "x\n1\n2\n4\n", "model.toml": "density = 'k*exp(-k*x)'"}
    for name, text in texts.items():
        Path(name).write_text(text)
    Path("folder").mkdir()
    if "soft" in words:
        Path("soft").symlink_to("data.png")
    Path("hard").hardlink_to("data.png")
    ended = run(*words.split())
    assert ended.code == 2 and re.search("would write over|the same file", ended.err)
    assert {name: Path(name).read_text() for name in texts} == texts


def test_nor_over_the_file_that_is_its_standard_input(tmp_path):
    (path := tmp_path / "lives").write_text(A)
    with path.open() as stream:
        ended = subprocess.run([*COMMAND, "fit", "gamma", "--save", path], stdin=stream)
    assert (ended.returncode, path.read_text()) == (2, A)


def test_a_large_sample_is_fitted_by_the_default_alone(run, monkeypatch):
    small = parsed(run("fit", "gamma", "--json", piped=A))
    monkeypatch.setattr("symgeo.cli.comparison.MANY_ROWS", 7)
    large = parsed(run("fit", "gamma", "--json", piped=A))
    assert list(large["fits"]) == [large["auto"]] == [small["auto"]]
    assert [name for name, fit in small["fits"].items() if "intervals" in fit] == [small["auto"]]
    assert large["fits"][large["auto"]]["params"] == small["fits"][small["auto"]]["params"]


def test_a_threshold_and_minima_are_flags(run):
    words = "fit exponential --threshold -1 --minima --method mle --estimate mean() --json"
    fit = parsed(run(*words.split(), piped="-2 -4 3 -6 0"))["fits"]["mle"]
    assert fit["params"]["rate"] == pytest.approx(1 / 3)
    assert fit["estimates"]["mean()"]["value"] == pytest.approx(-4)


def test_a_regression_shows_the_p_values_of_its_coefficients(run):
    words = ("fit", "bernoulli", "-", "--formula", "y ~ x")
    table = {"y": [0, 0, 1, 0, 1, 0, 1, 1], "x": list(range(8))}
    text = "y,x\n" + "".join(f"{y},{x}\n" for y, x in zip(*table.values()))
    expected = symgeo.models.bernoulli.regress("y ~ x").fit(table).test("x").p_value
    record = json.loads(run(*words, "--json", piped=text).out)["fits"]["firth"]
    assert record["p_values"]["x"] == pytest.approx(expected)
    assert re.search(rf"p-value +{expected:.3g}", run(*words, piped=text).out)
