"""The HTML report, rendered in Chromium."""

import shutil

import pytest
from profile_samples import create_mixed_binary, create_simulated_kernel

from ascendsim.profile import Profile, read, report

CHROMIUM = next(filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on the PATH")
MARKUP = '</script><img src="x.png" onerror="document.title=1"><!--{x}'


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_page(browser, tmp_path):
    """Return a function that opens an HTML page. The test fails if the page logs or fetches anything."""
    context = browser.new_context(offline=True)
    path = tmp_path / "report.html"
    unexpected_events = []
    page = context.new_page()
    page.on("console", lambda message: unexpected_events.append(message.text))
    page.on("pageerror", unexpected_events.append)
    page.on("request", lambda request: request.url == path.as_uri() or unexpected_events.append(request.url))

    def load_html(text):
        path.write_text(text, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield load_html
    context.close()
    assert unexpected_events == []


def capture_timeline(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.locator("canvas").first.evaluate("canvas => canvas.toDataURL()")


def test_every_panel_shows_the_baseline(open_page):
    page = open_page(
        report.render_report(Profile([create_simulated_kernel(overlapped=True)]), Profile([create_simulated_kernel()]))
    )
    assert "6.595 µs (-43.8%)" in page.inner_text("header")
    assert page.locator("#cores .cell").count() == 3 * 48
    assert "-9.5K" in page.locator("#cores .cell").last.inner_text()
    assert page.locator("#roofline circle").count() == 4
    assert page.locator("#timeline canvas").count() == 2
    assert page.locator("#lines tbody tr").count() == 6
    assert "94% was 44%" in page.inner_text("#pipes")
    assert all("predicted" in text for text in page.locator("section > .title-bar").all_inner_texts())
    page.click("text=Bytes")
    assert "480 KiB" in page.locator("#cores .cell").first.inner_text()


def test_timeline_zooms_from_a_million_instructions_to_one(open_page):
    page = open_page(report.render_report(Profile([create_simulated_kernel(steps=7000)])))
    assert "1,008,000 instructions" in page.inner_text("#timeline")
    initial_image = capture_timeline(page)
    canvas = page.locator("canvas")
    canvas.hover(position={"x": 110, "y": 30})
    page.mouse.wheel(0, -3000)
    assert any(
        capture_timeline(page) != initial_image for _ in range(100)
    )  # the wheel event arrives several frames later
    width = canvas.bounding_box()["width"] - 110
    # The viewport now starts at 0 and spans exp(-9) of 6,300,000 cycles.
    canvas.hover(position={"x": 110 + width * 550 / 777, "y": 30})
    assert page.inner_text("#tooltip").split("\n") == [
        "Add on core 0 vector0, V",
        "300 cycles, from cycle 400",
        "add.cpp:2",
    ]
    page.click("text=Fit")
    assert capture_timeline(page) == initial_image


def test_markup_in_profile_is_shown_as_text(open_page):
    kernel = create_simulated_kernel(MARKUP, blocks=2, file=MARKUP)
    kernel.sources = {MARKUP: MARKUP}
    kernel.notes = [MARKUP]
    kernel.soc = MARKUP
    page = open_page(report.render_report(Profile([kernel, create_simulated_kernel("short", steps=1)])))
    assert page.inner_text("h1") == page.inner_text("#notes p") == page.inner_text("#lines code") == MARKUP
    assert page.locator("img").count() == 0
    page.click("nav >> text=short")
    page.wait_for_selector("h1:has-text('short')")


def test_measured_profile_renders_in_notebook_iframe(open_page, tmp_path):
    (tmp_path / "a.bin").write_bytes(create_mixed_binary())
    frame = open_page("<meta charset=utf-8>" + read(tmp_path / "a.bin")._repr_html_()).frame_locator("iframe")
    assert frame.locator("header .title-bar").inner_text().split() == ["gemm", "measured"]
    frame.locator("button:text('Bytes')").click()
    assert frame.locator(".cell.missing").count() == 1
