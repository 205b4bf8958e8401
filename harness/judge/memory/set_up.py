"""Tells a model's tensors from a pile. Both come from one line with kernels in between, and may never be used again.

But a model's come one for each layer, while nothing else repeats. A pile's come one for each step of a loop.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache

from ...model.records import Frame, Moment, Site
from .growth import Pile
from .libraries import library_named
from .paths import ResolvedSite


@lru_cache(maxsize=1 << 14)
def _matches(pattern: str, file: str, function: str) -> bool:
    return bool(re.search(pattern, f"{file}:{function}"))


def is_frame_of(pattern: str, frame: Frame) -> bool:
    return _matches(pattern, frame.file, frame.function)


def _is_made_in(pattern: str, site: ResolvedSite) -> bool:
    return any(is_frame_of(pattern, frame) for frame in site.origin.frames)


def _sets_up(site: ResolvedSite) -> bool:
    return _is_made_in(library_named(site.facts.pool).set_up_frame, site)


def _is_in_a_pass(site: ResolvedSite) -> bool:
    return _is_made_in(library_named(site.facts.pool).pass_frame, site)


def _is_in_a_model(site: ResolvedSite) -> bool:
    return _sets_up(site) or _is_in_a_pass(site)


def _order(moment: Moment) -> tuple[int, ...]:
    return moment.allocations, moment.launches, moment.microseconds


class Models:
    def __init__(self, sites: Sequence[ResolvedSite]) -> None:
        self._sites = [site for site in sites if site.facts.allocated]

    @cached_property
    def _tensors(self) -> list[tuple[ResolvedSite, bool]]:
        return [(site, _sets_up(site)) for site in self._sites if site.facts.kind == "tensor"]

    def _weights(self, began: tuple[int, ...]) -> int:
        """The tensors that a framework set up, and all others that were there before."""
        theirs = (each.facts for each, sets_up in self._tensors if sets_up or _order(each.facts.last) < began)
        return sum(site.most_at_once for site in theirs)

    def _beside(self, site: Site, weights: int, is_kin: Callable[[ResolvedSite], bool]) -> Iterator[ResolvedSite]:
        """The sites that began or ended while this one allocated, and the rest of its own pass."""
        began, ended = _order(site.first), _order(site.last)
        for other in self._sites:
            first, last = _order(other.facts.first), _order(other.facts.last)
            if last < began or first > ended:
                continue
            may_be_of_its_pass = other.facts.allocated <= weights and (not other.facts.pool or is_kin(other))
            if began <= first or last <= ended or may_be_of_its_pass:
                yield other

    def _is_one_pass(self, site: ResolvedSite, weights: int) -> bool:
        """Through a model's layers, or through its weights to convert them."""
        facts = site.facts
        is_kin = _sets_up if _sets_up(site) and not _is_in_a_pass(site) else _is_in_a_model
        beside = list(self._beside(facts, weights, is_kin))
        allocations = facts.last.allocations - facts.first.allocations + 1
        is_in_a_longer_loop = allocations - sum(other.facts.allocated for other in beside) >= facts.allocated
        tensors = [other for other in beside if other.facts.kind == "tensor"]
        if is_in_a_longer_loop or any(other.facts.allocated > weights for other in tensors):
            return False
        if _is_in_a_model(site):
            return all(map(is_kin, tensors))
        has_sizes_of_its_own = facts.smallest != facts.largest
        return has_sizes_of_its_own and all(other.origin.path[-1:] == site.origin.path[-1:] for other in tensors)

    def explains(self, site: ResolvedSite, pile: Pile) -> bool:
        """It is one pass, or else the working set of a model that runs again and again."""
        if site.facts.kind != "tensor":
            return False
        weights = self._weights(_order(site.facts.first))
        is_steady = pile.trend not in ("abandoned", "unrecorded") and not pile.rose
        if is_steady and pile.objects <= 2 * weights and _is_in_a_pass(site):
            return True
        return site.facts.allocated <= weights and self._is_one_pass(site, weights)
