"""An audit's page, in a real browser."""

from msgspec.structs import replace
from selenium.webdriver.common.by import By

from harness.model.results import Outcome, Report, ScopeResult
from harness.report.page import render_page
from harness.store.files import read_json
from tests.support import MIB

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
