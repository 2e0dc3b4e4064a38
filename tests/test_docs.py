"""Each page's examples run in order, in an empty folder."""

import re
import shlex
import subprocess
import sys

import pytest
from support import ROOT, table

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def run(arguments, folder):
    command = [sys.executable, "-W", "error::RuntimeWarning", *arguments]
    result = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda x: x.name)
def test_a_pages_examples_run(page, tmp_path):
    program, printed = "", ""
    for language, text in blocks(page):
        if named := re.match(r"# file: (\S+)\n", text):
            (tmp_path / named[1]).write_text(text[named.end() :], "utf-8")
        elif language == "python":
            program += text
        elif language == "text":
            assert text.split() == printed.split()
        elif language == "sh":
            for line in re.findall(r"(?m)(?:^|bin/)(symgeo .*)", text.replace("\\\n", "")):
                printed = run(["-m", *shlex.split(line)], tmp_path)
    run(["-c", program], tmp_path)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda x: x.name)
def test_links_lead_to_a_page_and_its_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("b10_life", "firth: B10"), ("return_level", "frechet: "), ("separation", "Separation by")],
)
def test_an_example_runs(name, expected, tmp_path):
    assert expected in run([ROOT / "examples" / f"{name}.py"], tmp_path)


def test_the_return_level_example_gives_the_textbook_level_at_port_pirie(tmp_path):
    table("portpirie").to_csv(tmp_path / "sea.csv", index=False)
    printed = run([ROOT / "examples" / "return_level.py", "sea.csv", "level"], tmp_path)
    assert "mle: 4.688" in printed
