"""JUnit, Markdown and the page."""

from xml.etree import ElementTree

import pytest

from harness.bench.offline import replicate
from harness.cli.main import main
from harness.report.junit import render_junit
from harness.report.page import render_page
from tests.handmade import at, block, log, make_run, process
from tests.support import MIB

HOSTILE = "</template><img src=x onerror=document.title='pwned'>[bold]|`*\x1b[2J\x00]]>&"


def test_the_page_filters_the_matrix_and_shows_a_cell(browser, recorded, tmp_path):
    (tmp_path / "report.html").write_text(render_page(recorded))
    browser.get((tmp_path / "report.html").as_uri())
    assert "RECORDING" in browser.find_element("tag name", "header").text
    browser.find_element("css selector", "#bugs summary").click()
    bug = browser.find_element("css selector", "#bugs tr:nth-child(2)")
    assert ("in elements, not in bytes" in bug.text, "in all 7 releases" in bug.text) == (True, True)
    bug.find_element("tag name", "button").click()
    assert browser.find_element("id", "shown").text.startswith("9 of ")
    browser.find_element("id", "search").send_keys("arrays/float")
    browser.find_element("xpath", "//select[@id='finding']/option[.='partial']").click()
    rows = browser.find_elements("css selector", "#matrix tbody tr:not([hidden])")
    assert [row.text.split()[0] for row in rows] == ["arrays/float", "arrays/float4"]
    rows[0].find_element("css selector", "[data-finding=partial]").click()
    detail = browser.find_element("id", "detail")
    for summary in detail.find_elements("tag name", "summary"):
        summary.click()
    for words in ("reported 16 MiB but 64 MiB leaked", "main (flat.c:", "LEAK SUMMARY: 16777216"):
        assert words in detail.text
    assert detail.find_element("css selector", "svg polyline").size["height"] > 50
    assert browser.get_log("browser") == []


@pytest.fixture
def hostile(tmp_path, capsys):
    make_run(
        tmp_path,
        process(block(MIB, at(1, HOSTILE, f"/src/{HOSTILE.replace('/', '')}"))),
        HOSTILE + "\n" + log(),
        mode="audit",
    )
    assert main(["report", str(tmp_path), "--out", str(tmp_path)]) == 1
    return capsys.readouterr().out


def test_symbols_stay_text_in_the_terminal_xml_and_markdown(hostile, tmp_path):
    assert ("[bold]|`*\\x1b[2J" in hostile, "\x1b" in hostile) == (True, False)
    assert "<img src=x" in next(ElementTree.parse(tmp_path / "junit.xml").iter("failure")).text
    markdown = (tmp_path / "summary.md").read_text()
    assert ("<img" in markdown, r"\[bold\]\|\`\*" in markdown) == (False, True)


def test_symbols_and_logs_stay_text_in_the_page(hostile, browser, tmp_path):
    browser.get((tmp_path / "report.html").as_uri())
    assert "<img src=x" in browser.find_element("id", "detail").text
    assert (browser.find_elements("tag name", "img"), "pwned" in browser.title) == ([], False)


def test_junit_has_what_strict_readers_demand(recorded):
    root = ElementTree.fromstring(render_junit(recorded))
    cases = list(root.iter("testcase"))
    assert len({case.get("name") for case in cases}) == len(cases) == len(recorded.results) == int(root.get("tests"))
    assert all(failure.get("message") for failure in root.iter("failure"))
    assert not any(
        "disabled" in element.attrib or len(element.get("time", ".").split(".")[1]) > 3 for element in root.iter()
    )
    assert all(suite.get("name").startswith("recording: ") for suite in root)


def test_many_ranks_from_many_folders_fold_into_a_small_page(recording, tmp_path, capsys):
    assert main(["report", *map(str, replicate(recording, tmp_path, 200)), "--out", str(tmp_path / "out")]) == 0
    assert "ranks 0-199 of 200" in capsys.readouterr().out
    assert (tmp_path / "out/report.html").stat().st_size < 100_000
    assert (tmp_path / "out/junit.xml").stat().st_size * 4096 / 200 < 30_000_000
