"""junit.xml, in the form that Jenkins, GitLab and GitHub's reporters all accept."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from xml.etree import ElementTree

from junit_xml import TestCase, TestSuite

from ..model.results import TROUBLE, WORST_FIRST, Check, Outcome, Report, Result
from .scopes import explain_scope
from .text import audit_names, explanation, fold, title, visible

MAX_MESSAGE = 600
BODY_BUDGET = 8_000_000
"""Characters for full explanations. GitLab refuses a file over 30 MB."""

_AUDIT_NAMES = {
    "program": "the program does not leak",
    "tool": "the tool told the truth",
    "peak": "the peak is within its budget",
    "completion": "the program ran to its end",
}


def _rank_suffix(result: Result) -> str:
    return f" [rank {result.rank} of {result.world_size}]" if result.world_size > 1 else ""


def _test_case(report: Report, result: Result, check: Check, body: str) -> TestCase:
    rank = _rank_suffix(result)
    if report.mode == "audit":
        tool = f" [{result.tool_label}]" if check.subject == "tool" and result.tool else ""
        name, group = f"{_AUDIT_NAMES[check.subject]}{tool}{rank}", result.case
    else:
        name, group = f"{result.case}{rank} [{result.tool_label}]", result.case.partition("/")[0]
    where = ", ".join(f"{key} {value}" for key, value in (("host", result.host), ("GPU", result.gpu_uuid)) if value)
    message, body = visible(check.message)[:MAX_MESSAGE] or check.outcome, visible(body)
    passed = (
        "".join(f"{visible(line)}\n" for line in (message, *result.notes)) if check.outcome is Outcome.PASSED else ""
    )
    case = TestCase(visible(name), visible(f"leakcov.{group}"), result.seconds, stdout=passed + visible(where) or None)
    if check.outcome is Outcome.FAILURE:
        case.add_failure_info(message, body, result.finding if check.subject == "tool" else result.program)
    elif check.outcome is Outcome.ERROR:
        case.add_error_info(message, body)
    elif check.outcome is Outcome.SKIPPED:
        case.add_skipped_info(message, visible(check.message))  # some readers show only the text
    return case


def _scope_cases(report: Report) -> Iterator[tuple[str, TestCase]]:
    """A case for each test, fixture or range that fails or could not be checked, with its suite's name."""
    results = {result.key[:3]: result for result in report.results}  # each tool's result repeats them
    for result in results.values():
        rank = _rank_suffix(result)
        times: Counter[str] = Counter()
        for scope in result.failed_scopes:
            name = f"range {scope.name}{rank}" if scope.kind == "range" else f"{scope.name}{rank}"
            times[name] += 1
            unique = f"{name} ({times[name]})" if times[name] > 1 else name
            case = TestCase(visible(unique), visible(f"leakcov.{result.case}"))
            add = case.add_failure_info if scope.outcome is Outcome.FAILURE else case.add_error_info
            add(visible(scope.message)[:MAX_MESSAGE], visible(f"{scope.name}: {scope.message}\n{explain_scope(scope)}"))
            yield result.case, case


def _suites(report: Report) -> dict[str, list[TestCase]]:
    suites: dict[str, list[TestCase]] = defaultdict(list)
    repeats = {(note.case, note.world_size): note.repeat for note in report.cases}
    # Each tool's result repeats the checks of the program. The worst of them is shown, once.
    chosen: dict[object, tuple[Result, Check, str]] = {}
    budget = BODY_BUDGET
    for group in fold(report.results):
        repeat = repeats.get((group.first.case, group.first.world_size), [])
        explained = (check.subject for check in group.first.checks if check.outcome in TROUBLE)
        bodies = {subject: explanation(group.first, subject, repeat) for subject in explained}
        for result in group.results:
            for check in result.checks:
                body = bodies.get(check.subject, "") if budget > 0 else f"See rank {group.first.rank} in report.html."
                budget -= len(body)
                key = result.key if check.subject == "tool" else (*result.key[:3], check.subject)
                if key not in chosen or WORST_FIRST.index(check.outcome) < WORST_FIRST.index(chosen[key][1].outcome):
                    chosen[key] = result, check, body
    for result, check, body in sorted(chosen.values(), key=lambda entry: (entry[0].key[:3], entry[1].subject)):
        name = result.case if report.mode == "audit" else result.tool_label
        suites[name].append(_test_case(report, result, check, body))
    for name, case in _scope_cases(report):
        suites[name].append(case)
    for number, error in enumerate(report.input_errors, start=1):
        suites["case files"].append(case := TestCase(f"case file {number}", "leakcov.input"))
        case.add_error_info(visible(error)[:MAX_MESSAGE], visible(error))
    return suites


def render_junit(report: Report) -> bytes:
    root = ElementTree.Element("testsuites", name="leakcov")
    names = audit_names(report) if report.mode == "audit" else {}
    for key, cases in _suites(report).items():
        name = names.get(key, key)
        label = f"recording: {name}" if report.recorded else name
        suite = TestSuite(visible(label), cases, properties={"environment": visible(title(report))}).build_xml_doc()
        suite.attrib.pop("disabled", None)  # Jenkins' schema rejects this, and times with long decimals
        for element in (suite, *suite.iter("testcase")):
            element.set("time", f"{float(element.get('time', 0)):.3f}")
        root.append(suite)
    for key in ("tests", "failures", "errors"):
        root.set(key, str(sum(int(suite.get(key, 0)) for suite in root)))
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return xml
