"""The generated coverage page."""

from support import ROOT

from ascendsim.chips.architecture import get_architecture
from ascendsim.headers.coverage import render_coverage_page


def test_committed_page_is_up_to_date():
    assert (ROOT / "docs/coverage.md").read_text() == render_coverage_page(get_architecture()), "run `make generated`"
