"""Knows the processes that GoogleTest starts so that they may die."""

from collections.abc import Sequence

from ..model.records import Book


def _has_death_suite(book: Book) -> bool:
    """GoogleTest asks that the names of such suites end so."""
    return any("DeathTest" in scope.name for scope in book.scopes if scope.kind == "fixture")


def is_death_test(book: Book, books: Sequence[Book]) -> bool:
    """One that was started afresh has a journal with no tests. One that was only forked has none."""
    runner = next((each for each in books if each.pid == book.parent and each.runner == "gtest"), None)
    if runner is None or any(scope.kind != "range" for scope in book.scopes):
        return False
    return book.runner == "gtest" or (runner.program in ("", book.program) and _has_death_suite(runner))
