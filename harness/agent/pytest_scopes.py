"""A pytest plugin that makes each test, and each fixture that outlives a test, a scope in the capture."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pytest

from . import PYTEST_MARKER, journal, leftovers


@dataclass
class Span:
    kind: str
    fields: dict[str, str]
    line: int
    ending: str = "passed"
    still_holds: bool = False
    peak_bound: int = 0


judge: Callable[[Span], str | None] | None = None
"""Set by `pytest --leakcov`. It says why a span that has just ended fails."""

_PID = os.getpid()
_tests: list[tuple[Span, pytest.Item]] = []
"""More than one is running only where a test runs pytest."""
_values: dict[int, object] = {}
"""Of the wider fixtures that are in use, by their line in the journal."""
_in_teardown: dict[object, Span] = {}
_torn_down: list[Span] = []


def _begin(kind: str, fields: dict[str, str]) -> Span:
    return Span(kind, fields, journal.write(f"{kind}Start", fields))


def _end(span: Span, config: pytest.Config, case: object = None) -> str | None:
    """One that failed may not have tidied up, and its traceback holds its variables, so it is not looked into."""
    if span.ending != "failed":
        with suppress(Exception):
            span.still_holds = leftovers.settle(_values, [config, config.pluginmanager.get_plugin("session")], case)
    span.peak_bound = leftovers.peak_bound()
    skipped = {"ending": "skipped"} if span.ending == "skipped" else {}
    journal.write(f"{span.kind}End", {"passed": int(span.ending != "failed"), **skipped})
    return judge(span) if judge and span.ending != "failed" else None


def _end_test(nodeid: str) -> str | None:
    if not _tests or _tests[-1][1].nodeid != nodeid:
        return None
    span, item = _tests.pop()
    return _end(span, item.config, vars(item).get("_instance"))  # `item.instance` could make a new one


def _end_fixtures(config: pytest.Config) -> list[str]:
    """This waits for the end of the test in which they were torn down, since until then pytest holds their values."""
    failures = []
    while _torn_down:
        span = _torn_down.pop(0)
        journal.write("Resume", {"at": span.line})
        failures.append(_end(span, config))
    return [failure for failure in failures if failure]


def _limits(item: pytest.Item) -> dict[str, str]:
    """The closest marker wins. One that is misspelt is passed on, to be refused where sizes are read."""
    limits: dict[str, str] = {}
    for marker in reversed(list(item.iter_markers("leakcov"))):
        limits.update({f"mark.{name}": str(value) for name, value in marker.kwargs.items()})
        limits.update({f"mark.{value}": "" for value in marker.args})
    return limits


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", PYTEST_MARKER)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, Any, None]:
    """A plugin that runs a test again may do so without finishing it. One that forks never finishes it here."""
    _end_test(item.nodeid)
    if os.getpid() == _PID:
        _tests.append((_begin("Test", {"name": item.nodeid, **_limits(item)}), item))
    else:
        _begin("Test", {"name": item.nodeid})
        journal.write("TestEnd", {"passed": 1, "ending": "forked"})
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    yield
    if _tests and _tests[-1][1] is item and call.excinfo and _tests[-1][0].ending != "failed":
        _tests[-1][0].ending = "skipped" if call.excinfo.errisinstance(pytest.skip.Exception) else "failed"


def pytest_runtest_logfinish(nodeid: str) -> None:
    if _tests:
        config = _tests[-1][1].config
        _end_test(nodeid)
        _end_fixtures(config)


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef: Any, request: Any) -> Generator[None, Any, None]:
    if fixturedef.scope == "function" or os.getpid() != _PID:
        yield
        return
    name = "::".join(filter(None, (request.node.nodeid, fixturedef.argname)))
    span = _begin("Fixture", {"name": f"{name} ({fixturedef.scope} fixture)"})
    outcome = yield
    journal.write("Pause", {})
    if outcome.excinfo:
        span.ending = "failed"
    else:
        _values[span.line] = outcome.get_result(), request.cls if fixturedef.scope == "class" else None

    def begin_teardown() -> None:
        _values.pop(span.line, None)
        _in_teardown[fixturedef] = span
        journal.write("Resume", {"at": span.line})

    fixturedef.addfinalizer(begin_teardown)


def pytest_fixture_post_finalizer(fixturedef: Any) -> None:
    if span := _in_teardown.pop(fixturedef, None):
        journal.write("Pause", {})
        _torn_down.append(span)


def pytest_unconfigure(config: pytest.Config) -> None:
    """Those that outlived the last test, as after -x."""
    if not _tests:
        _end_fixtures(config)


def _fail(report: Any, text: str) -> None:
    vars(report).pop("wasxfail", None)
    report.outcome, report.longrepr = "failed", text


def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    """A leak is known only after the teardown, so the test's reports are held back until then.

    This plugin is loaded before all others, so any that runs tests in its own way is asked first.
    """
    if judge is None:
        return None
    from _pytest.runner import runtestprotocol

    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    *earlier, teardown = runtestprotocol(item, log=False, nextitem=nextitem)
    if failure := _end_test(item.nodeid):
        _fail(earlier[-1], failure)
    if (failures := _end_fixtures(item.config)) and not teardown.failed:
        _fail(teardown, "\n\n".join(failures))
    for report in (*earlier, teardown):
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
