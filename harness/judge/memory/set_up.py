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


def _is_made_in(pattern: str, resolved: ResolvedSite) -> bool:
    return any(is_frame_of(pattern, frame) for frame in resolved.origin.frames)


def _sets_up(resolved: ResolvedSite) -> bool:
    return _is_made_in(library_named(resolved.site.pool).set_up_frame, resolved)


def _is_in_a_pass(resolved: ResolvedSite) -> bool:
    return _is_made_in(library_named(resolved.site.pool).pass_frame, resolved)


def _is_in_a_model(resolved: ResolvedSite) -> bool:
    return _sets_up(resolved) or _is_in_a_pass(resolved)


def _order(moment: Moment) -> tuple[int, ...]:
    return moment.allocations, moment.launches, moment.microseconds


class Models:
    def __init__(self, resolved_sites: Sequence[ResolvedSite]) -> None:
        self._resolved_sites = [resolved for resolved in resolved_sites if resolved.site.allocated]

    @cached_property
    def _tensors(self) -> list[tuple[ResolvedSite, bool]]:
        return [(resolved, _sets_up(resolved)) for resolved in self._resolved_sites if resolved.site.kind == "tensor"]

    def _weights(self, began: tuple[int, ...]) -> int:
        """The tensors that a framework set up, and all others that were there before."""
        theirs = (each.site for each, sets_up in self._tensors if sets_up or _order(each.site.last) < began)
        return sum(site.most_at_once for site in theirs)

    def _beside(self, site: Site, weights: int, is_kin: Callable[[ResolvedSite], bool]) -> Iterator[ResolvedSite]:
        """The sites that began or ended while this one allocated, and the rest of its own pass."""
        began, ended = _order(site.first), _order(site.last)
        for other in self._resolved_sites:
            first, last = _order(other.site.first), _order(other.site.last)
            if last < began or first > ended:
                continue
            may_be_of_its_pass = other.site.allocated <= weights and (not other.site.pool or is_kin(other))
            if began <= first or last <= ended or may_be_of_its_pass:
                yield other

    def _is_one_pass(self, resolved: ResolvedSite, weights: int) -> bool:
        """Through a model's layers, or through its weights to convert them."""
        site = resolved.site
        is_kin = _sets_up if _sets_up(resolved) and not _is_in_a_pass(resolved) else _is_in_a_model
        beside = list(self._beside(site, weights, is_kin))
        allocations = site.last.allocations - site.first.allocations + 1
        is_in_a_longer_loop = allocations - sum(other.site.allocated for other in beside) >= site.allocated
        tensors = [other for other in beside if other.site.kind == "tensor"]
        if is_in_a_longer_loop or any(other.site.allocated > weights for other in tensors):
            return False
        if _is_in_a_model(resolved):
            return all(map(is_kin, tensors))
        has_sizes_of_its_own = site.smallest != site.largest
        return has_sizes_of_its_own and all(other.origin.path[-1:] == resolved.origin.path[-1:] for other in tensors)

    def explains(self, resolved: ResolvedSite, pile: Pile) -> bool:
        """It is one pass, or else the working set of a model that runs again and again."""
        if resolved.site.kind != "tensor":
            return False
        weights = self._weights(_order(resolved.site.first))
        is_steady = pile.trend not in ("abandoned", "unrecorded") and not pile.rose
        if is_steady and pile.objects <= 2 * weights and _is_in_a_pass(resolved):
            return True
        return resolved.site.allocated <= weights and self._is_one_pass(resolved, weights)
