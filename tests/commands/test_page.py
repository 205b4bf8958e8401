"""An audit's page, in a real browser."""

import sys

import pytest
from msgspec.structs import replace

from harness.model.results import Outcome, Report, ScopeResult
from harness.report.page import render_page
from harness.store.files import read_json
from tests.support import MIB, require_module, wait_for

webdriver = require_module("selenium.webdriver")
ActionChains, Keys = webdriver.ActionChains, webdriver.Keys
By = require_module("selenium.webdriver.common.by").By
Select = require_module("selenium.webdriver.support.select").Select

PILE = """
    KEPT = []
    def forward(): return Tensor(2 * MIB)
    weights = Tensor(40 * MIB)
    for step in range(40):
        KEPT.append(forward()); launch(); time.sleep(0.01)
"""


def texts(browser, selector):
    return [each.text for each in browser.find_elements(By.CSS_SELECTOR, selector)]


def opened(browser, folder):
    browser.get((folder / "report.html").as_uri())
    assert browser.get_log("browser") == []
    return browser.find_element(By.ID, "verdict")


def test_it_opens_with_the_verdict_and_the_line_and_shows_the_pile(browser, pooled):
    ran = pooled(PILE, tool="honest")
    verdict = opened(browser, ran.out)
    assert (verdict.get_attribute("class"), texts(browser, "#fix")) == ("failure", ["forward (app.py:4)"])
    assert "KEPT in app.py (list, 40 tensors)" in verdict.text
    assert {"app.py:4 < app.py:7", "app.py:5", "reserved by PyTorch"} <= set(texts(browser, "figcaption span"))
    assert "peak" in texts(browser, "svg text")
    assert texts(browser, "[data-flame=lost] button")[1:3] == [
        "<module> (app.py:7): 80 MiB",
        "forward (app.py:4): 80 MiB",
    ]

    browser.find_element(By.CSS_SELECTOR, "[data-flame=peak] button[title*='app.py:5']").click()
    assert texts(browser, "[data-flame=peak] button") == ["<module> (app.py:5): 40 MiB", "tensor: 40 MiB"]


def test_the_charts_layers_add_up_to_what_was_live(pooled):
    (chart,) = pooled(PILE).report["charts"].values()
    totals = list(map(sum, zip(*(layer["bytes"] for layer in chart["layers"]), strict=True)))
    ((used, reserved),) = chart["pools"]
    assert (totals, totals[-1], totals) == (sorted(totals), 120 * MIB, used["bytes"])
    assert len(set(totals)) > 10
    assert all(held <= room for held, room in zip(used["bytes"], reserved["bytes"], strict=True))


def test_a_chart_that_climbs_under_a_pass_says_why(browser, leakcov):
    ran = leakcov.audit("""
        start(); tape = []
        for step in range(30):
            tape.append(alloc(4 * MIB)); launch(); time.sleep(0.02)
        while tape:
            launch(tape[-1]); free(tape.pop())
    """)
    assert opened(browser, ran.out).get_attribute("class") == "passed"
    assert "still in use" in browser.find_element(By.ID, "climb").text


def test_a_waived_leak_is_not_green(browser, leakcov):
    ran = leakcov.audit("start(); alloc(4 * MIB)", "--fail-on", "none")
    assert (ran.status, opened(browser, ran.out).get_attribute("class")) == (0, "skipped")


def test_five_thousand_tests_are_sorted_filtered_and_shown_a_page_at_a_time(browser, leakcov):
    ran = leakcov.audit("start(); free(alloc(4 * MIB))")
    report = read_json(ran.out / "report.json", Report)
    made_up = [
        ScopeResult(name=f"test[{n}]", outcome=Outcome.PASSED, items=[], kind="test", peak_bytes=n) for n in range(5000)
    ]
    made_up[17] = replace(made_up[17], name="</script><img src=x>", outcome=Outcome.ERROR)
    report.results[0].scopes = made_up
    (ran.out / "report.html").write_text(render_page(report))
    opened(browser, ran.out)

    def first_row():
        return browser.find_element(By.CSS_SELECTOR, "#table tbody td").text

    assert (first_row(), texts(browser, "#shown")) == ("</script><img src=x>", ["100 of 5000 rows"])
    browser.find_element(By.CSS_SELECTOR, "[data-column=peak]").click()
    assert first_row() == "test[4999]"
    browser.find_element(By.ID, "search").send_keys("[123]")
    assert (first_row(), texts(browser, "#shown"), texts(browser, "img")) == ("test[123]", ["1 of 1 rows"], [])


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def tab_to(browser, selector):
    for _ in range(12):
        press(browser, Keys.TAB)
        if browser.execute_script("return document.activeElement.matches(arguments[0])", selector):
            return browser.switch_to.active_element
    pytest.fail(f"{selector} is too many presses away")


@pytest.fixture
def narrow(browser):
    browser.set_window_size(800, 900)
    yield browser
    browser.set_window_size(1600, 1000)


def test_each_rank_of_torchrun_has_its_row_figures_and_chart_by_keyboard_alone(browser, pooled, leakcov):
    worker = leakcov.script(pooled.script(PILE.replace("range(40)", "range(1 + 39 * int(os.environ['RANK']))")))
    launcher = (
        f"import os, subprocess\nfor n in '01': subprocess.run({worker}, env=os.environ | dict(RANK=n, LOCAL_RANK=n))"
    )
    ran = leakcov("audit", "--out", leakcov.out, "--", sys.executable, "-c", launcher)
    assert "loses GPU memory in rank 1" in opened(browser, ran.out).text
    assert texts(browser, "#table .chip") == ["failure", "passed"]
    assert ("rank 1" in texts(browser, "#detail h2")[0], texts(browser, "dt")) == (
        True,
        ["Leaks and growth on the GPU", "Peak"],
    )

    tab_to(browser, "#table tbody tr:nth-child(2) button")
    press(browser, Keys.ENTER)
    assert ("rank 0" in texts(browser, "#detail h2")[0], texts(browser, "dt")) == (True, ["Peak"])
    tab_to(browser, "[data-axis=work]")
    press(browser, Keys.ENTER)
    assert "0 calls" in texts(browser, "svg text")


def test_the_verdict_stresses_both_callers_of_a_wrapper(browser, leakcov):
    ran = leakcov.audit("""
        def wrapper(size): return alloc(size)
        start(); wrapper(8 * MIB)
        wrapper(4 * MIB)
    """)
    opened(browser, ran.out)
    assert texts(browser, "#fix div") == ["<module> (app.py:3) 8 MiB", "<module> (app.py:4) 4 MiB"]


def test_a_brief_peak_is_on_the_chart_where_its_marker_stands(leakcov):
    ran = leakcov.audit("start(); kept = alloc(MIB); time.sleep(1); free(alloc(64 * MIB)); time.sleep(1); free(kept)")
    (chart,) = ran.report["charts"].values()
    at = round(chart["peak_seconds"] / chart["step"])
    assert sum(layer["bytes"][at] for layer in chart["layers"]) == 65 * MIB


def test_a_librarys_frames_unfold_and_charts_keep_their_type_size_in_a_narrow_window(narrow, pooled):
    opened(narrow, pooled(PILE).out)
    assert not any("fake_torch" in text for text in texts(narrow, "[data-flame=peak] button"))
    narrow.find_element(By.CSS_SELECTOR, "[data-flame=peak] input").click()
    assert narrow.find_elements(By.CSS_SELECTOR, "[data-flame=peak] button[title*='fake_torch.py']")
    narrow.set_window_size(520, 900)
    wait_for(lambda: narrow.execute_script("return document.querySelector('svg').viewBox.baseVal.width") < 520)
    assert narrow.execute_script("return document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture
def catalogue(recorded, tmp_path):
    results = [result for result in recorded.results if result.case.startswith("arrays/")]
    cases = [note for note in recorded.cases if note.case.startswith("arrays/")]
    (tmp_path / "report.html").write_text(render_page(replace(recorded, results=results, cases=cases)))
    return (tmp_path / "report.html").as_uri()


def test_in_a_narrow_window_the_catalogues_panel_takes_the_focus_and_gives_it_back(narrow, catalogue):
    narrow.get(catalogue)
    panel, cell = narrow.find_element(By.ID, "panel"), tab_to(narrow, "#matrix button")
    assert not panel.is_displayed()
    press(narrow, Keys.ENTER)
    assert (panel.is_displayed(), narrow.switch_to.active_element.get_attribute("id")) == (True, "detail")
    press(narrow, Keys.ESCAPE)
    assert (panel.is_displayed(), narrow.switch_to.active_element) == (False, cell)


def test_the_catalogue_shows_the_chosen_tool_alone_and_counts_what_it_shows(browser, catalogue):
    browser.get(catalogue)
    assert browser.find_element(By.ID, "filters").location["y"] < 200
    Select(browser.find_element(By.ID, "tool")).select_by_visible_text("compute-sanitizer 2026.4.0")
    Select(browser.find_element(By.ID, "finding")).select_by_visible_text("partial")
    assert list(filter(None, texts(browser, "#matrix thead th")))[2:] == ["compute-sanitizer 2026.4.0"]
    browser.find_element(By.CSS_SELECTOR, "#counts summary").click()
    counts = dict(zip(texts(browser, "#counts th"), texts(browser, "#counts tr:nth-child(9) td"), strict=True))
    assert texts(browser, "#shown")[0].startswith(f"{counts['partial']} of ")

    browser.get("about:blank")
    browser.back()
    is_filtered = bool(browser.find_element(By.ID, "finding").get_attribute("value"))
    assert bool(browser.find_elements(By.CSS_SELECTOR, "#matrix tr[hidden]")) == is_filtered
