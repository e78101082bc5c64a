"""Runs every Python block of the README, the docs and the vignettes, and checks what it prints.

A page's blocks share one namespace and an empty working folder. What a block prints must equal
the `text` block that follows it. A comment `<!-- needs: NAME -->` names a public data file that
the page reads, and a block fenced as `py` is a fragment that is not run.
"""

import re
from pathlib import Path

import pytest

from tests.public_data import public_file

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("vignettes/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# The site's column holds 90 characters. A shell command stays on one line, to be pasted whole.
WIDEST = {"python": 80, "py": 80, "r": 80, "text": 90}


def read(page):
    return page.read_text(encoding="utf-8")


def without_trailing_spaces(text):
    return "\n".join(line.rstrip() for line in text.strip("\n").splitlines())


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(read(page))],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
@pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    for name in re.findall(r"<!-- needs: (\S+) -->", read(page)):
        monkeypatch.setenv("PYRTEMIS_DATA", str(public_file(name).parent))
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code, shown in BLOCK.findall(read(page)):
        exec(compile(code, page.name, "exec"), namespace)
        printed = capsys.readouterr().out
        assert without_trailing_spaces(printed) == without_trailing_spaces(shown), code


def test_examples_fit_the_column_of_the_site():
    too_wide = [
        f"{page.name}: {line}"
        for page in PAGES
        for language, block in FENCED.findall(read(page))
        if language not in ("sh", "powershell")
        for line in block.splitlines()
        if len(line.rstrip()) > WIDEST[language]
    ]
    assert not too_wide
