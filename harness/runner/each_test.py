"""Judges each test as it ends, inside `pytest --leakcov`, by the rules that the audit applies afterwards."""

import os
from pathlib import Path
from typing import Protocol

from ..judge.memory.analysis import left_by_tests
from ..judge.policy.scopes import rule_on_test
from ..judge.policy.suppressions import Suppressor
from ..model.analysis import ScopeState
from ..model.records import Frame, Scope
from ..model.results import TROUBLE
from ..record.capture.journal import scope_from
from ..record.capture.reader import read_one_scope
from ..record.capture.scratch import headers
from ..record.capture.seal import add_symbols
from ..report.scopes import explain_scope
from ..report.text import visible
from ..report.wording import word_scope
from ..store.merge import read_run
from ..store.runs import RunFolder


class Span(Protocol):
    """As agent/pytest_scopes.py makes it."""

    kind: str
    fields: dict[str, str]
    line: int
    still_holds: bool
    peak_bound: int


class TestJudge:
    def __init__(self, run: Path, scratch: Path) -> None:
        self._policy, self._scratch = read_run(RunFolder(run)).policy, scratch
        self._suppressor = Suppressor(self._policy.suppressions)
        self._symbols: dict[Frame, list[Frame]] = {}

    def _state(self, line: int, scope: Scope) -> ScopeState:
        for path, header in headers(self._scratch):
            if header and header.pid == os.getpid():
                capture = read_one_scope(path, header, line, scope)
                capture.runner = "pytest"
                add_symbols(capture, self._symbols)
                return left_by_tests(capture)[0]
        return ScopeState(scope, peak=0)

    def __call__(self, span: Span) -> str | None:
        """Why it fails, if it does. Most tests hold nothing, and then the capture is not read."""
        scope = scope_from(f"{span.kind}Start", span.fields, ending="passed")
        may_pass_its_peak = scope.max_peak is not None and span.peak_bound > scope.max_peak
        if not (span.still_holds or may_pass_its_peak or scope.bad_mark):
            return None
        verdict = rule_on_test(self._state(span.line, scope), self._policy, self._suppressor.waive)
        if verdict.outcome not in TROUBLE:
            return None
        result = word_scope(verdict)
        whose = f"{result.name}: " if result.kind == "fixture" else ""
        return visible(f"leakcov: {whose}{result.message}\n{explain_scope(result)}".rstrip())
