"""Finds what keeps each pile alive: the variable, attribute, closure or cache that the user must change."""

from __future__ import annotations

import gc
import sys
import warnings
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import compress
from types import CellType, FunctionType, TracebackType
from typing import Any

from .names import attribute_name, spell
from .probe import Suspect, listed_by
from .returns import When, is_users
from .roots import Root, frames, namespaces, roots_of
from .search import Chain, Search, in_cycle
from .tensors import LONG_SUM, is_graph_node, is_tensor, look_of, reader_for, sum_length

LARGEST_CONTAINERS = 64
_NO_HOLDER: dict[str, object] = {"objects": 0, "container": ""}
_PLUMBING = {"builtins", "collections", "functools", "weakref", "_thread", "threading"}


def _walk_the_rest(search: Search, everything: Sequence[object]) -> None:
    """What no variable leads to. Large containers go first and then objects, since those say most."""
    rest = [] if search.is_over else search.unseen(everything)
    containers = [each for each in rest if type(each) in (list, dict, deque, set)]
    for container in sorted(containers, key=len, reverse=True)[:LARGEST_CONTAINERS]:  # type: ignore[arg-type]
        search.walk([container])
    kinds = {kind for kind in set(map(type, rest)) if kind.__module__ != "builtins" and not reader_for(kind)}
    search.walk(each for each in rest if type(each) in kinds)
    search.walk(rest)


def _link(thing: object) -> str | None:
    """The links that a user would not think of."""
    kind = type(thing)
    if issubclass(kind, (BaseException, TracebackType)):
        return "exception"
    if kind.__name__ == "_lru_cache_wrapper":
        return "cache"
    return "graph" if is_graph_node(kind) else None


def _declares_a_bound(container: Any) -> bool:
    if issubclass(type(container), deque):
        return deque.maxlen.__get__(container) is not None
    return _link(container) == "cache" and container.cache_info().maxsize is not None


def _shared_start(chains: Sequence[Chain]) -> Chain:
    """The longest start that most of the chains share. In a linked list, that ends at the first link."""
    total, depth = len(chains), 0
    partings: dict[type, int] = {}
    while ids := Counter(id(chain[depth]) for chain in chains if len(chain) > depth):
        most, count = ids.most_common(1)[0]
        if 2 * count <= total or count == 1:
            break
        if depth and count < len(chains) and partings.setdefault(type(chains[0][depth - 1]), depth) < depth:
            return chains[0][: partings[type(chains[0][depth - 1])]]
        chains = [chain for chain in chains if len(chain) > depth and id(chain[depth]) == most]
        depth += 1
    return chains[0][:depth]


def _nameable(start: Chain) -> Chain:
    """The program has no names for what lies inside a graph, a traceback or a cache."""
    for at, thing in enumerate(start):
        if link := _link(thing):
            return start[: max(at + (link != "graph"), 1)]
    return start


def _owner_of(container: object) -> str:
    """Such as "Model.outputs", for a container that no variable leads to."""
    referrers = listed_by(gc.get_referrers, container)
    dictionaries = [each for each in referrers if type(each) is dict]
    for owner in (*referrers, *listed_by(gc.get_referrers, *dictionaries[:4])):
        if issubclass(type(owner), type) and (
            names := [name for name, each in vars(owner).items() if each is container]
        ):
            return f"{owner.__name__}.{names[0]}"
        if type(owner).__module__ != "builtins" and (name := attribute_name(owner, container)):
            return f"{type(owner).__name__}.{name}"
    return ""


def _up_to_the_tensor(chain: Chain) -> Chain:
    """To its container, unless it is itself a variable or an attribute."""
    at = next((at for at, thing in enumerate(chain) if is_tensor(thing)), len(chain))
    is_named = at < len(chain) and any(attribute_name(owner, chain[at]) for owner in chain[max(at - 2, 0) : at])
    return chain[: max(at + is_named, 1)]


def _sole_package(chain: Chain, root: Root | None) -> str:
    """The package whose own variables and objects lead all the way to a tensor, as in a framework's cache."""
    links = (thing for thing in chain if not is_tensor(thing) and not is_graph_node(type(thing)))
    modules = {str((each if issubclass(type(each), (type, FunctionType)) else type(each)).__module__) for each in links}
    modules = (modules | ({root.module} if root else set())) - _PLUMBING
    packages = {"" if ".test" in module else module.partition(".")[0] for module in modules}
    return packages.pop() if len(packages) == 1 else ""


def _holder(
    chains: Sequence[Chain], old: Sequence[Chain], roots: Mapping[int, Root], barriers: Sequence[object], piles: bool
) -> dict[str, object]:
    """The `old` chains choose it, and all of them are counted."""
    shared = _shared_start(old or chains) or _shared_start(chains)
    start = _nameable(shared or (() if piles and len(chains) > 1 else _up_to_the_tensor(chains[0])))
    inside = [list(map(id, chain[: len(start)])) == list(map(id, start)) for chain in chains]
    usual = list(compress(chains, inside))[sum(inside) // 2]
    direct = set(map(id, gc.get_referents(*start[-1:])))  # the newest may have been reached by a shorter way
    objects = sum(is_inside or id(chain[-1]) in direct for chain, is_inside in zip(chains, inside))
    holder: dict[str, object] = {"objects": objects, "through": next(filter(None, map(_link, usual)), "")}
    if not start:
        is_garbage = id(usual[0]) not in roots and in_cycle(usual[0], barriers)
        return {**holder, "through": "cycle", "container": type(usual[0]).__name__} if is_garbage else {}
    holder["container"] = type(start[-1]).__name__
    if holder["through"] == "graph" and sum_length(start[-1]) >= LONG_SUM:
        holder["through"] = "sum"
    holder["bounded"] = _declares_a_bound(start[-1])
    if not holder["through"] and any(type(thing) is CellType for thing in start):
        holder["through"] = "closure"
    holder["package"] = _sole_package(usual, roots.get(id(start[0])))
    if root := roots.get(id(start[0])):
        return {**holder, "name": root.name + spell(start), "file": root.file, "function": root.function}
    name = _owner_of(start[0]) or ("" if piles or is_tensor(start[0]) else f"a {type(start[0]).__name__}")
    return {**holder, "name": name + spell(start)} if name else {}


def _find(
    suspects: Mapping[int, Suspect], seconds: float, when: When, piles: bool, case: object
) -> dict[int, dict[str, object]]:
    everywhere = when == "end"
    everything = listed_by(gc.get_objects) if everywhere else []  # before the search has made containers of its own
    modules, stack = namespaces(), list(frames())
    barriers = [*modules, *stack, sys.modules]
    roots = roots_of(modules, stack, when)
    if case is not None:
        module = type(case).__module__
        roots.append(Root(case, "self", str(getattr(sys.modules.get(module), "__file__", "")), module=module))
    files = {file: is_users(file) for file in {root.file for root in roots}}
    roots.sort(key=lambda root: not files[root.file])
    search = Search(suspects, seconds, barriers)
    search.walk(root.value for root in roots if files[root.file])
    if everywhere:
        search.walk(root.value for root in roots if not files[root.file])
        _walk_the_rest(search, everything)

    chains: dict[int, list[Chain]] = defaultdict(list)
    old: dict[int, list[Chain]] = defaultdict(list)
    ends: dict[int, object] = {}
    for key, thing in search.found.items():
        site, is_young = suspects[key]
        chains[site].append(search.chain(thing))
        ends[id(chains[site][-1])] = thing
        old[site] += [] if is_young else chains[site][-1:]
    first_names = {id(root.value): root for root in reversed(roots)}
    holders = {}
    for site, theirs in chains.items():
        holder = _holder(theirs, old[site], first_names, barriers, piles) or _NO_HOLDER
        typical = (old[site] or theirs)[len(old[site] or theirs) // 2]
        holders[site] = {**holder, **look_of(ends[id(typical)]), "is_early": when == "running"}
    if everywhere and not piles and not search.is_out_of_time:
        unreached = {suspect.site for suspect in suspects.values()} - set(chains)
        holders.update({site: {**_NO_HOLDER, "through": "native"} for site in unreached})
    return holders


@contextmanager
def _undisturbed(when: When) -> Iterator[None]:
    """Settings of the whole process are left alone while other threads are at work."""
    with ExitStack() as stack:
        if when != "running":
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore")
        if gc.isenabled() and when != "running":  # a collection would take away the cycles that are looked for
            gc.disable()
            stack.callback(gc.enable)
        if no_overrides := getattr(sys.modules.get("torch._C"), "DisableTorchFunction", None):
            stack.enter_context(no_overrides())
        yield


def find(
    suspects: Mapping[int, Suspect], seconds: float, when: When, piles: bool = True, case: object = None
) -> dict[int, dict[str, object]]:
    """`suspects` are by their keys. Returns, for each site, the fields of a `Holder` record.

    Until the end, it follows only the variables of the user's own code. For `piles`, a holder
    is what most of a site's tensors share; otherwise that of any one will do. `case` is a test method's `self`.
    """
    with _undisturbed(when):
        return _find(suspects, seconds, when, piles, case) if suspects else {}


def running_sum(when: When) -> dict[str, object] | None:
    """`total += loss` keeps each step's autograd graph, which is host memory once its tensors are freed."""
    modules, stack = ([], [next(frames())]) if when == "return" else (namespaces(), [])
    roots = roots_of(modules, stack, when)
    with _undisturbed(when):
        root = next((root for root in roots if is_users(root.file) and sum_length(root.value) >= LONG_SUM), None)
    if root is None:
        return None
    place = {"name": root.name, "file": root.file, "function": root.function}
    return {"objects": 1, "container": "Tensor", "through": "sum", **place}


def held_through(value: object, keys: Collection[int], seconds: float, barriers: Sequence[object]) -> list[int]:
    """The keys of those tensors to which the value leads."""
    if not keys:
        return []
    with _undisturbed("end"):
        search = Search(keys, seconds, [*namespaces(), sys.modules, *barriers])
        search.walk([value])
        return list(search.found)
