"""Names the layers of a chart, and chooses the tests and ranges that are marked on it."""

from collections.abc import Sequence

from ..model.analysis import History, Origin
from ..model.records import RANGE_SEPARATOR
from ..model.results import Chart, Outcome, Series, Span
from ..model.verdicts import ScopeVerdict
from .paths import brief_path

MAX_SPANS = 300


def _name(origin: Origin | None) -> str:
    if origin is None:
        return "all other paths"
    owner = f"{origin.owner}'s own, " if origin.owner else ""
    return owner + (brief_path(origin.path) or origin.called)


def _spans(scopes: Sequence[ScopeVerdict], end: float) -> list[Span]:
    """Those that failed, and then the longest tests and outermost ranges."""
    spans = []
    for scope in scopes:
        record, failed = scope.state.record, scope.outcome is Outcome.FAILURE
        is_outermost = record.kind == "test" or (record.kind == "range" and RANGE_SEPARATOR not in record.name)
        if record.began is not None and (failed or is_outermost):
            ended = end if record.ended is None else record.ended / 1e6
            spans.append(Span(record.name, failed, record.began / 1e6, ended))
    chosen = sorted(spans, key=lambda span: (not span.failed, span.began - span.ended))[:MAX_SPANS]
    return sorted(chosen, key=lambda span: (span.failed, span.began))


def chart_of(history: History, scopes: Sequence[ScopeVerdict]) -> Chart:
    step, peak = history.step / 1e6, history.peak_microseconds
    layers = [Series(_name(origin), list(levels)) for origin, levels in history.layers]
    return Chart(
        step=step,
        layers=layers,
        pools=[
            (Series(f"in use in {name}'s pool", list(used)), Series(f"reserved by {name}", list(reserved)))
            for name, used, reserved in history.pools
        ],
        peak_seconds=None if peak is None else peak / 1e6,
        spans=_spans(scopes, end=step * max((len(layer.bytes) - 1 for layer in layers), default=0)),
    )
