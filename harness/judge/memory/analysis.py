"""The judge's core: one process's capture becomes items that add up to the meter's change."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...model.analysis import Analysis, Holdings, Item, Origin, ScopeState
from ...model.records import DEVICE_METER, LEVELS, PROCESS_METER, Capture
from ...model.results import ItemClass
from ...model.units import clamped
from . import balance
from .arenas import arena_items, carved_blocks
from .calls import cycle_item, remainder_items, take_reserves
from .estimates import room_for_estimates, with_estimates
from .handles import UNBOUNDED, Prices, fund_of, is_library_code
from .host import host_items
from .live_table import live_table_items
from .objects import is_object_part
from .out_of_memory import find_out_of_memory
from .paths import ResolvedSite, resolve_sites
from .pools import Pools
from .ranges import range_states, with_ranges
from .rates import with_rates
from .set_up import Models
from .shares import holdings, own_peaks, peak_shares
from .sites import with_piles
from .suites import Suite
from .tensors import state_of, tensor_items
from .trends import busiest_site, checkpoint_rise


class _Funds:
    """The net charge of each kind of call, which pays first for that kind's live handles.

    Where some calls were disturbed, a handle's making may be charged and its destruction not.
    Such a fund's net means nothing, so its handles are paid from the meter's own total. So are
    imports, since their memory is charged to a process when its owner frees it, and not in any call.
    """

    def __init__(self, capture: Capture, sites: Sequence[ResolvedSite], charged: Sequence[int], room: int) -> None:
        self._sites, self._charged = sites, charged
        self.unsound = {"import", *(fund_of(site.facts) for site in sites if site.facts.disturbed)}
        self.net: Counter[str] = Counter()
        self._one_off: Counter[str] = Counter()
        for facts, amount in zip((site.facts for site in sites), charged, strict=True):
            if amount:
                self.net[fund_of(facts)] += amount
            if amount > 0 and not facts.disturbed and not facts.freed:
                self._one_off[fund_of(facts)] += amount
        if "context" in self.net:
            self.net["context"] += capture.torn_down_bytes  # those blocks have items of their own
        self.prices = Prices(sites, charged, {**self.net, **dict.fromkeys(self.unsound, UNBOUNDED)}, room)

    def payer(self, fund: str, sign: int) -> ResolvedSite:
        """The site that moved the fund most, in this direction."""
        theirs = (index for index, site in enumerate(self._sites) if fund_of(site.facts) == fund)
        return self._sites[max(theirs, key=lambda index: sign * self._charged[index])]

    def remainders(self, left: int) -> Iterator[tuple[str, int]]:
        """What each fund holds beyond its handles. `left` is what the meter shows beyond all items so far."""
        rest = {fund: net - self.prices.paid.get(fund, 0) for fund, net in self.net.items()}
        sound = {fund: amount for fund, amount in rest.items() if fund not in self.unsound}
        left -= sum(sound.values())
        for fund, amount in sound.items():
            # A call may give back what was taken between calls.
            cancelled = clamped(-amount, 0, left)
            left -= cancelled
            yield fund, amount + cancelled
        for fund in rest.keys() & self.unsound:
            amount = clamped(self._one_off[fund] - self.prices.paid.get(fund, 0), 0, left)
            left -= amount
            yield fund, amount


def _left(measured: int, items: Sequence[Item]) -> int:
    return measured - sum(item.metered for item in items)


def _is_a_site(site: ResolvedSite, pools: Pools) -> bool:
    """A pool's contents are judged in place of its blocks. A library's code is judged with all the rest of it."""
    if site.facts.kind in LEVELS or site.facts.pool not in ("", *pools.seen):
        return False
    if pools.is_backing(site):
        return pools.is_private(site)
    return is_object_part(site) or not is_library_code(site)


def _sites(capture: Capture, meter: int | None) -> list[ResolvedSite]:
    sites = resolve_sites(capture) if meter is None else with_estimates(capture, resolve_sites(capture), meter)
    pools = Pools(capture, sites)
    chosen = [site for site in sites if _is_a_site(site, pools)]
    judged = dict(zip(map(id, chosen), with_piles(chosen, capture, Models(sites)), strict=True))
    return [judged.get(id(site), site) for site in sites]


def _site_items(
    capture: Capture, sites: Sequence[ResolvedSite], prices: Prices, pools: Pools, suite: Suite
) -> list[Item]:
    first = [*filter(suite.stands, tensor_items(sites, pools)), *suite.unlisted_items()]
    rest = filter(suite.stands, live_table_items(capture, sites, prices, pools, first))
    return with_ranges([*first, *rest], capture, sites)


def _with_remainders(items: list[Item], capture: Capture, meter: int, funds: _Funds, left: int) -> list[Item]:
    items = list(items)
    for fund, amount in sorted(funds.remainders(left)):
        # The driver may keep the memory of handles that piled up, after they are destroyed.
        for index, item in enumerate(items if amount > 0 else ()):
            if item.released and item.cause.startswith(fund):
                kept = min(amount, item.bytes)
                items[index], amount = replace(item, metered=item.metered + kept), amount - kept
        if amount:
            payer = funds.payer(fund, 1 if amount > 0 else -1)
            cycle = cycle_item(capture, meter, fund, amount, payer) if amount > 0 else None
            items += [cycle] if cycle else remainder_items(capture, fund, amount, payer)
    return items


def _settled(
    items: list[Item], capture: Capture, meter: int, measured: int, sites: Sequence[ResolvedSite], funds: _Funds
) -> list[Item]:
    """Add an item for each thing that explains more of the meter's change, the most certain first."""
    items = [*items, *balance.reserve_items(capture, sites)]
    items = _with_remainders(items, capture, meter, funds, _left(measured, items))
    managed = [balance.managed] if meter == DEVICE_METER else []
    for allowance in (balance.granularity, balance.mappings, balance.exported, *managed, balance.contended):
        items += [item for item in allowance(capture, sites, _left(measured, items)) if item.metered]
    return items


def _running(capture: Capture, sites: Sequence[ResolvedSite]) -> Origin:
    index = busiest_site(capture)
    return Origin() if index is None else sites[index].origin


def _unexplained_growth(capture: Capture, sites: Sequence[ResolvedSite], unexplained: int) -> Iterator[Item]:
    """Its bytes stay unexplained; the item adds their rate and place. Only NVML's figure is free of neighbours."""
    rise = checkpoint_rise(capture, lambda point: point.measured[PROCESS_METER] - point.live_bytes)
    if rise and not capture.failed_readings[PROCESS_METER] and 2 * unexplained > rise.bytes:
        item = rise.item(ItemClass.GROWTH, "unexplained-growth", _running(capture, sites))
        yield replace(item, bytes=min(rise.bytes, unexplained))


def analyse(capture: Capture, meter: int | None) -> Analysis:
    """With no meter, only the live table speaks."""
    sites = _sites(capture, meter)
    charged = [0 if meter is None else site.facts.charged[meter] for site in sites]
    reserves, charged = take_reserves(sites, charged)
    funds = _Funds(capture, sites, charged, 0 if meter is None else room_for_estimates(capture, sites, meter))
    pools = Pools(capture, sites)
    suite = Suite(capture, sites, pools)
    items = [*_site_items(capture, sites, funds.prices, pools, suite), *reserves]
    measured = unexplained = None
    if meter is not None:
        measured = capture.measured[meter] + capture.torn_down_bytes
        items = _settled(items, capture, meter, measured, sites, funds)
        unexplained = _left(measured, items)
        items += _unexplained_growth(capture, sites, unexplained)
    items += list(arena_items(sites, capture, pools, items))
    items += host_items(sites, capture, items, _running(capture, sites))
    return Analysis(
        items=tuple(with_rates(item, capture) for item in items),
        measured=measured,
        unexplained=unexplained,
        peak=peak_shares(sites, pools, capture),
        own_peaks=own_peaks(sites, pools),
        carved=carved_blocks(sites, pools),
        origins=tuple(site.origin for site in sites),
        pools=(*(state_of(pool, items, capture) for pool in pools.seen.values()), *pools.opaque()),
        oom=find_out_of_memory(capture, sites, pools, items),
        scopes=(*suite.states, *range_states(capture)),
    )


def held_now(capture: Capture) -> list[Holdings]:
    """For a process that is still running. It needs no meter."""
    sites = resolve_sites(capture)
    return list(holdings(sites, Pools(capture, sites), analyse(capture, None).items))


def left_by_tests(capture: Capture) -> list[ScopeState]:
    """The part of the analysis that needs no meter, and no site but the tests' own."""
    sites = resolve_sites(capture)
    return Suite(capture, sites, Pools(capture, sites)).states
