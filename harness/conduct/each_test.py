"""Judges each test as it ends, inside `pytest --leakcov`, by the rules that the audit applies afterwards."""

import os
from pathlib import Path
from typing import Protocol

from ..judge.memory.statement import left_by_tests
from ..judge.policy.scopes import rule_on_test
from ..judge.policy.suppressions import Suppressor
from ..model.records import Frame, Scope
from ..model.results import TROUBLE
from ..model.statements import ScopeState
from ..observe.books import read_one_scope
from ..observe.journal import scope_from
from ..observe.scratch import headers
from ..observe.seal import add_symbols
from ..report.scopes import explain_scope
from ..report.text import visible
from ..report.wording import word_scope
from ..store.merge import read_run
from ..store.runs import RunFolder


class Span(Protocol):
    """As inside/pytest_scopes.py makes it."""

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
                book = read_one_scope(path, header, line, scope)
                book.runner = "pytest"
                add_symbols(book, self._symbols)
                return left_by_tests(book)[0]
        return ScopeState(scope, peak=0)

    def __call__(self, span: Span) -> str | None:
        """Why it fails, if it does. Most tests hold nothing, and then the book is not read."""
        scope = scope_from(f"{span.kind}Start", span.fields, ending="passed")
        may_pass_its_peak = scope.max_peak is not None and span.peak_bound > scope.max_peak
        if not (span.still_holds or may_pass_its_peak or scope.bad_mark):
            return None
        ruling = rule_on_test(self._state(span.line, scope), self._policy, self._suppressor.waive)
        if ruling.outcome not in TROUBLE:
            return None
        result = word_scope(ruling)
        whose = f"{result.name}: " if result.kind == "fixture" else ""
        return visible(f"leakcov: {whose}{result.message}\n{explain_scope(result)}".rstrip())
