import json
import subprocess
import sys

import pandas as pd
import pytest

import symgeo
from symgeo.cli.app import main


def study(capsys, words, *more):
    code = main(["study", *words.split(), "--workers", "1", *map(str, more)])
    return code, *capsys.readouterr()


def test_the_command_writes_the_table_that_the_library_gives(tmp_path):
    words = "study gamma --truth scale=1 shape=2 --n 10,20 --method mle --method firth"
    words += " --replicates 100 --workers 2 --csv t.csv --latex t.tex --plot t.png"
    command = [sys.executable, "-m", "symgeo", *words.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "n * bias" in done.stdout
    expected = symgeo.study(symgeo.models.gamma, [2, 1], [10, 20], 100, methods=["mle", "firth"])
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "t.csv"), expected.table)
    assert (tmp_path / "t.tex").read_text() == expected.to_latex()
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


def test_a_design_is_read_from_a_file_and_failures_are_shown(capsys, tmp_path):
    (path := tmp_path / "doses.csv").write_text("dose,note\n" + "0,a\n1,\n2,b\n3,c\n" * 2)
    words = "bernoulli --formula y~dose --truth -1 0.5 --replicates 40 --coverage-replicates 0"
    code, out, _ = study(capsys, words, "--design", path, "--estimate", "p", "--at", "dose=2")
    assert code == 0
    assert "with no finite estimate" in out
    out = study(capsys, words, "--design", path, "--estimate", "p", "--at", "dose=2", "--json")[1]
    truths = {row["target"]: row["truth"] for row in json.loads(out)["table"]}
    assert truths == pytest.approx({"Intercept": -1, "dose": 0.5, "p": 0.5})


def test_censoring_times_may_follow_a_model(capsys):
    words = "weibull --truth 2 1 --replicates 3 --coverage-replicates 0 --method mle --json"
    censored = study(capsys, words + " --censor-model gamma --censor-truth 2 0.5")[1]
    shapes = [json.loads(out)["table"][0] for out in (study(capsys, words)[1], censored)]
    assert shapes[0]["predicted_bias"] == pytest.approx(2 * 1.3795 / 50, rel=1e-3)
    assert shapes[1]["predicted_bias"] > shapes[0]["predicted_bias"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gamma", "--truth"),
        ("gamma --truth 2", "each of shape, scale"),
        ("gamma --truth 2 1 --n ten", "n must be a whole number"),
        ("gamma --truth 2 1 --csv absent/t.csv", "Cannot write"),
        ("gamma --truth 2 1 --censor-truth 1", "--censor-model"),
        ("binomial --truth 0.5", "design"),
    ],
)
def test_mistakes_are_refused_before_any_work(capsys, words, message):
    code, out, err = study(capsys, words)
    assert (code, out) == (2, "")
    assert message in err
