"""Suppressions: rules that waive a program's known items, up to a cap."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from glob import escape
from posixpath import basename

from msgspec.structs import replace

from ...model.analysis import Item, Origin
from ...model.frames import short_name, source_name, split_step, step_name
from ...model.manifest import Policy
from ...model.reasons import Reason, Why
from ...model.results import ItemClass
from ...model.units import KIB, size
from ...model.verdicts import Verdict
from ...model.waivers import Rule, Suppressions
from .gate import failing_items
from .patterns import Patterns


def _functions(origin: Origin) -> set[str]:
    """A function may be anywhere in the stack, with or without its template arguments."""
    names = {frame.function for frame in origin.frames}
    spellings = {spelling for name in names for spelling in (name.partition("(")[0].strip(), short_name(name))}
    return (spellings | {origin.function or "", origin.call or "", origin.api}) - {""}


def _libraries(origin: Origin) -> set[str]:
    """A library may be named as leakcov names it, or by its file."""
    modules = {frame.module for frame in origin.frames}
    return {name.lower() for name in (origin.library, *map(basename, modules)) if name}


def _sites(origin: Origin) -> set[str]:
    return {split_step(step)[1] for step in origin.path}


class _PathRules:
    """A tree of `path` patterns, innermost first. Each names a frame whole, or its function, or its place."""

    def __init__(self) -> None:
        self._ends: list[int] = []
        self._children: dict[str, _PathRules] = {}
        self._steps: Patterns[_PathRules] = Patterns()

    def add(self, path: Sequence[str], number: int) -> None:
        node = self
        for pattern in path:
            if pattern not in node._children:
                node._children[pattern] = _PathRules()
                node._steps.add(pattern, node._children[pattern])
            node = node._children[pattern]
        node._ends.append(number)

    def matching(self, path: Sequence[str]) -> list[int]:
        nodes, found = {self}, []
        for step in path:
            nodes = {
                child for node in nodes if node._steps for child in node._steps.matching((step, *split_step(step)))
            }
            if not nodes:
                break
            found += [number for node in nodes for number in node._ends]
        return found


def _any_matches(pattern: str | None, names: Callable[[Origin], set[str]], origin: Origin) -> bool:
    return not pattern or any(fnmatchcase(name, pattern) for name in names(origin))


def _has_class(rule: Rule, item: Item) -> bool:
    """A rule that accepts growth accepts the lesser finding too."""
    is_lesser = rule.item_class is ItemClass.GROWTH and item.item_class is ItemClass.ACCUMULATION
    return is_lesser or rule.item_class in (None, item.item_class)


def _as_meant(pattern: str) -> str:
    """A pasted pattern may have spaces around it, or a no-break space, which then matches any one character."""
    return source_name(pattern.strip()).replace("\N{NO-BREAK SPACE}", "?")


def _with_patterns_as_meant(rule: Rule) -> Rule:
    texts = {"library": rule.library, "function": rule.function, "site": rule.site, "held_by": rule.held_by}
    path = rule.path and tuple(map(_as_meant, rule.path))
    return replace(rule, path=path, **{key: _as_meant(text) or text for key, text in texts.items() if text})


class _Index:
    """Files each rule under its most telling key, so that an item is held only against the likely ones."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules, self._paths = list(map(_with_patterns_as_meant, rules)), _PathRules()
        self._by_site: Patterns[int] = Patterns()
        self._by_function: Patterns[int] = Patterns()
        self._by_library: Patterns[int] = Patterns()
        self._by_class: list[int] = []
        for number, rule in enumerate(self._rules):
            if rule.path:
                self._paths.add(rule.path, number)
            elif rule.site:
                self._by_site.add(rule.site, number)
            elif rule.function:
                self._by_function.add(rule.function, number)
            elif rule.library:
                self._by_library.add(rule.library.lower(), number)
            else:
                self._by_class.append(number)

    def _other_keys_match(self, rule: Rule, item: Item) -> bool:
        return (
            _has_class(rule, item)
            and fnmatchcase(item.holder.name if item.holder else "", rule.held_by or "*")
            and _any_matches(rule.site, _sites, item.origin)
            and _any_matches(rule.library and rule.library.lower(), _libraries, item.origin)
            and _any_matches(rule.function, _functions, item.origin)
        )

    def matching(self, item: Item) -> list[int]:
        """In the order of the file."""
        likely = {*self._by_class, *self._paths.matching(item.origin.path)}
        for index, names in ((self._by_site, _sites), (self._by_function, _functions), (self._by_library, _libraries)):
            likely.update(index.matching(names(item.origin)) if index else ())
        return [number for number in sorted(likely) if self._other_keys_match(self._rules[number], item)]


class Suppressor:
    def __init__(self, suppressions: Suppressions | None) -> None:
        self._rules = suppressions.rule if suppressions else []
        self._caps, self._index = [rule.cap for rule in self._rules], _Index(self._rules)
        self._used: set[int] = set()
        self._exceeded: set[int] = set()

    def waive(self, items: Iterable[Item]) -> dict[Item, str]:
        """The cap holds for each rank: an item that would take its rule beyond it is not waived."""
        spent: Counter[int] = Counter()
        waived = {}
        for item in items if self._rules else ():
            if item.item_class in (ItemClass.OVERHEAD, ItemClass.LIVE):
                continue
            matching = self._index.matching(item)
            fitting = next((number for number in matching if spent[number] + item.bytes <= self._caps[number]), None)
            self._used.update(matching if fitting is None else [fitting])
            if fitting is None:
                self._exceeded.update(matching)
            else:
                spent[fitting] += item.bytes
                waived[item] = self._rules[fitting].reason
        return waived

    def notes(self) -> list[Reason]:
        unused = [Why.UNUSED_RULE(rule=rule) for number, rule in enumerate(self._rules) if number not in self._used]
        over = [self._rules[number] for number in sorted(self._exceeded)]
        return unused + [Why.RULE_OVER_CAP(cap=rule.cap, rule=rule) for rule in over]


def _lasting_step(step: str) -> str:
    """Lines and offsets move with each edit or rebuild, and a function's name does not."""
    function, place = split_step(step)
    file = re.sub(r"(?<=:)\d+$|(?<=\+)0x[0-9a-f]+$", "*", escape(place))
    return escape(function) if function and not function.startswith("<") else step_name(function, file)


def _drafted(item: Item) -> Rule:
    """With no cap or reason yet. A holder says more than any caller does."""
    origin, holder = item.origin, item.holder.name if item.holder else ""
    return Rule(
        library=origin.library and escape(origin.library),
        function=None if origin.path else escape(origin.called) or None,
        path=tuple(map(_lasting_step, origin.path[:1] if holder else origin.path)) or None,
        held_by=escape(holder) or None,
        item_class=item.item_class,
        max_bytes=0,
        reason="",
    )


def _with_room(total: int) -> str:
    """The next power of two that leaves a quarter to spare."""
    return size(max(1 << (total + total // 4).bit_length(), KIB)).replace(" ", "")


def draft(verdicts: Iterable[Verdict], policy: Policy, describe: Callable[[Origin], str]) -> Suppressions:
    """The rules in force, and one more for each chain of functions whose items still fail."""
    caps: Counter[Rule] = Counter()
    origins: dict[Rule, Origin] = {}
    for verdict in verdicts:
        totals: Counter[Rule] = Counter()
        for item in failing_items(verdict, policy, had_no_chance=lambda _: False):
            rule = _drafted(item)
            totals[rule] += item.bytes
            origins.setdefault(rule, item.origin)
        caps |= totals
    # A path also matches the longer ones that begin with it, so those must find their own rule first.
    longest_first = sorted(origins, key=lambda rule: (not rule.held_by, -len(rule.path or ())))
    rules = [replace(rule, max_bytes=_with_room(caps[rule]), reason=describe(origins[rule])) for rule in longest_first]
    return Suppressions(rule=[*(policy.suppressions.rule if policy.suppressions else []), *rules])
