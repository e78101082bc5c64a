import pytest

import pyrtemis as rt
from tests.reporting.test_report import Page


@pytest.fixture
def written(tmp_path, monkeypatch):
    """The report and its text. Figures are drawn, but not rendered, which is slow."""
    monkeypatch.setattr("pyrtemis.reporting.page._picture", lambda *_: "")

    def write(mod, *given, **named):
        made = rt.report(mod, tmp_path / "a.html", *given, **named)
        return made, Page(made.path).text

    return write
