"""Items for handles, each at the price that the meter showed for it, and for the code that libraries load."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from ...model.analysis import Item
from ...model.records import Capture, Site
from ...model.results import ItemClass
from ...model.units import clamped
from .blocks import pile_item, with_pile
from .libraries import BINDINGS, RUNTIME, library_named
from .paths import Path, ResolvedSite, by_path, grouped
from .rises import LEAST_RISE_BYTES
from .sites import with_piles

CODE = "module"
UNBOUNDED = 1 << 62
"""A fund that pays whatever its handles cost."""


def fund_of(site: Site) -> str:
    """The calls whose charges pay for a handle. Code may be loaded as late as its first launch."""
    return CODE if site.cause == "launch" else site.cause


def is_library_code(site: ResolvedSite) -> bool:
    """Runtimes and libraries load code for their own lifetime, and a program cannot unload it."""
    origin = site.origin
    if site.facts.cause != CODE:
        return False
    if origin.library:
        loaded_on_request = origin.library == RUNTIME and "LibraryLoad" in (origin.call or "")
        return origin.library != BINDINGS and not loaded_on_request
    # A stripped program has no names by which to know its static runtime, which loads libraries.
    return not origin.function and not origin.api.startswith("cuModule")


class Prices:
    """What each site's live handles cost. Those of one fund never cost more than the fund holds.

    An average stands in where a reading is missing. All of those together add no more than `room`.
    """

    def __init__(
        self, sites: Sequence[ResolvedSite], charged: Sequence[int], funds: Mapping[str, int], room: int = 0
    ) -> None:
        spent: Counter[str] = Counter()
        made: Counter[str] = Counter()
        for site, amount in zip(sites, charged, strict=True):
            if not is_library_code(site):
                spent[site.facts.cause] += max(amount, 0)
                made[site.facts.cause] += max(site.facts.allocated - site.facts.disturbed, 0)

        left = dict(funds)
        self._prices: dict[int, int] = {}
        holders = (site for site in sites if site.holdings and site.facts.cause)
        for site in sorted(holders, key=is_library_code):
            cause = site.facts.cause
            average = 0 if is_library_code(site) else spent[cause] / max(made[cause], 1)
            handles = [holding for holding in site.holdings if not holding.bytes]
            measured = sum(h.count * h.price for h in handles)
            estimated = min(round(sum(h.count * max(average - h.price, 0) for h in handles if h.unpriced)), room)
            room -= estimated
            self._prices[id(site.facts)] = price = clamped(measured + estimated, 0, left.get(cause, 0))
            left[cause] = left.get(cause, 0) - price
        self.paid = {cause: funds.get(cause, 0) - rest for cause, rest in left.items()}

    def of(self, site: ResolvedSite) -> int:
        return self._prices.get(id(site.facts), 0)


def _held(path: Path, prices: Prices, item_class: ItemClass = ItemClass.HANDLE) -> Item:
    price, count = sum(map(prices.of, path.sites)), sum(holding.count for holding in path.holdings)
    return Item(item_class, path.sites[0].facts.kind, price, price, path.origin, count, parts=path.parts(False))


def _dearest_first(sites: Sequence[ResolvedSite], prices: Prices) -> Path:
    return Path(sorted(sites, key=prices.of, reverse=True))


def _code_items(sites: Sequence[ResolvedSite], capture: Capture, prices: Prices) -> Iterator[Item]:
    """A library has only so many kernels of its own. What it compiles for the program can pile up as any handle can.

    Code is priced in whole pages, so a few MiB show nothing. In a suite, each test brings new code to compile.
    """
    library = library_named(sites[0].origin.library)
    ever_held = sum(cohort.bytes for site in sites for cohort in site.facts.cohorts)
    may_pile_up = (library.compiles or ever_held > library.code_bytes) and not capture.runner
    rest: list[ResolvedSite] = []
    for path in grouped(with_piles(sites, capture) if may_pile_up else sites, by_path):
        if (pile := path.pile) and pile.bytes >= LEAST_RISE_BYTES:
            held = _held(path, prices, ItemClass.HANDLE if pile.trend == "abandoned" else ItemClass.RETAINED)
            yield from with_pile(
                held if pile.trend == "abandoned" else replace(held, cause="code"), pile, capture.stopped
            )
        else:
            rest += path.sites
    if not rest:
        return
    whole = _held(_dearest_first(rest, prices), prices, ItemClass.OVERHEAD)
    if whole.bytes <= library.code_bytes:
        yield replace(whole, cause="first-use")
        return
    for path in grouped(rest, by_path):
        if (held := _held(path, prices)).count:
            is_the_programs = library.compiles and not capture.runner
            yield held if is_the_programs else replace(held, item_class=ItemClass.RETAINED, cause="code")


def _is_worth_an_item(held: Item) -> bool:
    """A handle that cost nothing is shown only if the program itself can destroy it."""
    is_the_programs = held.origin.library in (None, RUNTIME, BINDINGS)
    return held.bytes > 0 or (is_the_programs and held.cause != "context")


def handle_items(sites: Sequence[ResolvedSite], capture: Capture, prices: Prices) -> Iterator[Item]:
    code: dict[str | None, list[ResolvedSite]] = defaultdict(list)
    others: list[ResolvedSite] = []
    for site in sites:
        (code[site.origin.library] if is_library_code(site) else others).append(site)
    for theirs in code.values():
        yield from _code_items(theirs, capture, prices)

    owned: dict[tuple[str, str], list[ResolvedSite]] = defaultdict(list)
    for path in grouped(others, by_path):
        held, pile = _held(path, prices), path.pile
        if path.origin.owner and not (pile and pile.trend == "abandoned"):
            owned[path.origin.owner, path.sites[0].facts.kind] += path.sites
            if pile:
                yield pile_item(held, pile)
        else:
            yield from filter(_is_worth_an_item, with_pile(held, pile, capture.stopped))
    for (owner, _), theirs in owned.items():
        held = _held(_dearest_first(theirs, prices), prices, ItemClass.RETAINED)
        if held.bytes:
            yield replace(held, cache_switch=library_named(owner).cache_switch)
