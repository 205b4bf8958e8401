"""Reads the journal in which a test runner says where its tests and fixtures begin and end."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

from ...model.records import Runner, Scope, ScopeEnding
from ...model.units import parse_size

_GTEST_HEADER = b"gtest_streaming_protocol_version"
_KINDS: dict[str, Literal["test", "fixture"]] = {
    "TestStart": "test",
    "TestCaseStart": "fixture",  # GoogleTest's word for a suite, whose set-up is a fixture
    "FixtureStart": "fixture",
}
_ENDINGS: dict[str | None, ScopeEnding] = {None: "passed", "skipped": "skipped", "forked": "forked"}


class Journal(NamedTuple):
    runner: Runner
    scopes: dict[int, Scope]
    """By the offset of the line that began each, which is how the probe knows them."""


def journal_paths(folder: Path) -> dict[int, Path]:
    """By the pid of the runner."""
    return {int(path.name.removeprefix("journal-")): path for path in folder.glob("journal-[0-9]*")}


def _events(data: bytes) -> Iterator[tuple[int, dict[str, str]]]:
    offset = 0
    for line in data.split(b"\n")[:-1]:
        fields = (field.partition("=") for field in line.decode(errors="replace").split("&"))
        yield offset, {unquote(name): unquote(value) for name, _, value in fields}
        offset += len(line) + 1


def _limit(name: str, text: str) -> int | None:
    if name not in ("max_leak", "max_peak"):
        raise ValueError(f"it takes max_leak=SIZE and max_peak=SIZE, not {name}")
    return None if text == "None" else min(parse_size(text), 1 << 62)


def scope_from(event: str, fields: Mapping[str, str], ending: ScopeEnding = "running") -> Scope:
    scope = Scope(fields["name"], _KINDS[event], ending)
    marks = {name.removeprefix("mark."): text for name, text in fields.items() if name.startswith("mark.")}
    try:
        limits = {name: _limit(name, text) for name, text in marks.items()}
        scope.max_leak, scope.max_peak = limits.get("max_leak"), limits.get("max_peak")
    except ValueError as error:
        scope.bad_mark = str(error)
    return scope


def read_journal(path: Path) -> Journal:
    data = path.read_bytes()
    journal = Journal("gtest" if data.startswith(_GTEST_HEADER) else "pytest", {})
    running: list[Scope | None] = []
    for offset, fields in _events(data):
        event = fields.get("event", "")
        if event.endswith("Start"):
            scope = scope_from(event, fields) if event in _KINDS else None
            if scope and journal.runner == "gtest" and running and (suite := running[-1]):
                scope.name = f"{suite.name}.{scope.name}"
            if scope:
                journal.scopes[offset] = scope
            running.append(scope)
        elif event == "Resume":
            running.append(journal.scopes.get(int(fields["at"])))
        elif running and (event == "Pause" or event.endswith("End")):
            scope = running.pop()
            if scope and event != "Pause":
                failed = fields["passed"] == "0" and event != "TestCaseEnd"  # a suite fails with any of its tests
                scope.ending = "failed" if failed else _ENDINGS[fields.get("ending")]
    return journal
