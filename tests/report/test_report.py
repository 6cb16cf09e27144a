import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from augworth.errors import DamagedError
from augworth.report.answer import lines
from augworth.report.build import aggregate_study
from augworth.report.page import write_report
from tests.analyse.synthetic import HOSTILE, World, write_study

# Without these, the browser itself calls home as it starts.
QUIET = "gpu quic background-networking component-update sync"
UNFOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def browser(require):
    chromium = require(shutil.which("chromium"), "needs chromium")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET.split())]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="module")
def report(hostile, toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    unstarted = write_study(folder, World(seeds=1, samples=8), name="unstarted")
    shutil.rmtree(folder / "runs")
    aggregate_study(unstarted)
    folders = [hostile.folder, toy.folder, unstarted.folder]
    write_report(
        folder / "report.html", folders, {"<i>far": HOSTILE[5]}, {"<b>failed": f"Why:\n{HOSTILE[5]}"}
    )
    return folder / "report.html"


@pytest.mark.parametrize("width", [1280, 360])
def test_page_is_whole_offline_and_fits(browser, report, width):
    # The page's own policy would hide a request by blocking it.
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, bypass_csp=True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    page.evaluate(UNFOLD)
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 15
    assert min(widths) > 500


def test_page_keeps_names_as_text(browser, report):
    page = browser.new_page(offline=True)
    page.goto(report.as_uri())
    page.evaluate(UNFOLD)
    first = page.locator("#study-1")
    assert first.locator("h2").inner_text() == HOSTILE[0]
    assert first.locator(".headline").inner_text() == f"Use {HOSTILE[0]}."
    assert first.locator(".name").all_inner_texts() == [HOSTILE[0], HOSTILE[2], HOSTILE[1]]
    assert first.locator(".verdict").all_inner_texts()[::2][1:] == ["inconclusive", "harms"]
    assert first.locator(".verdict").nth(1).inner_text() == "helps"
    assert first.locator(".names span").all_inner_texts() == list(HOSTILE)
    assert page.locator("b, script, img:not([src^='data:'])").count() == 0
    assert page.locator("#skipped dl").inner_text().split("\n") == ["<i>far", HOSTILE[5]]
    assert "unfinished: it lacks 5 of 5 runs" in page.locator("#study-3 .about .warning").inner_text()
    assert page.locator("main .unfinished").count() == 2
    assert page.locator(".card").inner_text().split("\n\n") == ["<b>failed unfinished", f"Why:\n{HOSTILE[5]}"]


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (390, 844)])
@pytest.mark.parametrize("several", [False, True])
def test_the_first_screen_holds_the_answers_and_the_plot(browser, hostile, report, several, width, height):
    if not several:
        write_report(report := report.with_name("one.html"), [hostile.folder], {})
    page = browser.new_page(viewport={"width": width, "height": height}, offline=True)
    page.goto(report.as_uri())
    words, plot = page.locator("#study-1 .words"), page.locator("#study-1 .answer img")
    assert [each.strip() for each in words.inner_text().split("\n\n")][2:] == lines(hostile.folder)[1:]
    for box in (words.bounding_box(), plot.bounding_box()):
        assert box["y"] + box["height"] <= height
        assert box["x"] + box["width"] <= width
    assert plot.bounding_box()["width"] > 340
    above = page.locator("header").inner_text()
    assert not re.search(r"\b(LRR|MRR|AW|AIR|k)\b", above + words.inner_text())
    assert all((text in above) == several for text in ("toy Use good", "unstarted", "<b>failed"))


def test_details_are_folded_until_the_contents_open_them(browser, report):
    page = browser.new_page(offline=True)
    page.goto(report.as_uri())
    study = page.locator("#study-1")
    assert page.locator("details[open]").count() == 0
    links = study.locator("nav a")
    assert links.all_inner_texts() == study.locator("h3").all_inner_texts()
    for number in (0, links.count() - 1):
        links.nth(number).click()
        expect(study.locator(".part > div").nth(number)).to_be_in_viewport()
    assert page.locator("details[open]").count() == 2


def test_a_folder_without_its_section_names_the_fix(tmp_path):
    with pytest.raises(DamagedError, match="Delete that folder"):
        write_report(tmp_path / "report.html", [tmp_path], {})
