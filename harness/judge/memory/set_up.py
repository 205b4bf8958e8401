"""Tells a model's tensors from a pile. Both come from one line with kernels in between, and may never be used again.

But a model's come one for each layer, while nothing else repeats. A pile's come one for each step of a loop.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache

from ...model.records import Account, Frame, Moment
from .growth import Pile
from .libraries import library_named
from .paths import Member


@lru_cache(maxsize=1 << 14)
def _matches(pattern: str, file: str, function: str) -> bool:
    return bool(re.search(pattern, f"{file}:{function}"))


def is_frame_of(pattern: str, frame: Frame) -> bool:
    return _matches(pattern, frame.file, frame.function)


def _is_made_in(pattern: str, member: Member) -> bool:
    return any(is_frame_of(pattern, frame) for frame in member.origin.frames)


def _sets_up(member: Member) -> bool:
    return _is_made_in(library_named(member.account.pool).set_up_frame, member)


def _is_in_a_pass(member: Member) -> bool:
    return _is_made_in(library_named(member.account.pool).pass_frame, member)


def _is_in_a_model(member: Member) -> bool:
    return _sets_up(member) or _is_in_a_pass(member)


def _order(moment: Moment) -> tuple[int, ...]:
    return moment.births, moment.launches, moment.microseconds


class Models:
    def __init__(self, members: Sequence[Member]) -> None:
        self._members = [member for member in members if member.account.made]

    @cached_property
    def _tensors(self) -> list[tuple[Member, bool]]:
        return [(member, _sets_up(member)) for member in self._members if member.account.kind == "tensor"]

    def _weights(self, began: tuple[int, ...]) -> int:
        """The tensors that a framework set up, and all others that were there before."""
        theirs = (each.account for each, sets_up in self._tensors if sets_up or _order(each.account.last) < began)
        return sum(account.most_at_once for account in theirs)

    def _beside(self, account: Account, weights: int, is_kin: Callable[[Member], bool]) -> Iterator[Member]:
        """The sites that began or ended while this one allocated, and the rest of its own pass."""
        began, ended = _order(account.first), _order(account.last)
        for other in self._members:
            first, last = _order(other.account.first), _order(other.account.last)
            if last < began or first > ended:
                continue
            may_be_of_its_pass = other.account.made <= weights and (not other.account.pool or is_kin(other))
            if began <= first or last <= ended or may_be_of_its_pass:
                yield other

    def _is_one_pass(self, member: Member, weights: int) -> bool:
        """Through a model's layers, or through its weights to convert them."""
        account = member.account
        is_kin = _sets_up if _sets_up(member) and not _is_in_a_pass(member) else _is_in_a_model
        beside = list(self._beside(account, weights, is_kin))
        births = account.last.births - account.first.births + 1
        is_in_a_longer_loop = births - sum(other.account.made for other in beside) >= account.made
        tensors = [other for other in beside if other.account.kind == "tensor"]
        if is_in_a_longer_loop or any(other.account.made > weights for other in tensors):
            return False
        if _is_in_a_model(member):
            return all(map(is_kin, tensors))
        has_sizes_of_its_own = account.smallest != account.largest
        return has_sizes_of_its_own and all(other.origin.path[-1:] == member.origin.path[-1:] for other in tensors)

    def explains(self, member: Member, pile: Pile) -> bool:
        """It is one pass, or else the working set of a model that runs again and again."""
        if member.account.kind != "tensor":
            return False
        weights = self._weights(_order(member.account.first))
        is_steady = pile.trend not in ("abandoned", "unrecorded") and not pile.rose
        if is_steady and pile.objects <= 2 * weights and _is_in_a_pass(member):
            return True
        return member.account.made <= weights and self._is_one_pass(member, weights)
