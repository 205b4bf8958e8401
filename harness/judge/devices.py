"""A rank's figures for each GPU. Its processes may each know the same GPU by another ordinal."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..model.reasons import Reason, Why
from ..model.records import ALLOCATIONS, Capture, Device, peak_on
from ..model.results import LOST, DeviceResult
from .ground_truth import GroundTruth, Process, highest_together


class _Use(NamedTuple):
    process: Process
    device: Device

    @property
    def capture(self) -> Capture:
        return self.process.capture

    @property
    def leaked(self) -> int:
        here = (each for each in self.capture.holdings if each.device == self.device.ordinal and not each.on_host)
        return sum(each.total for each in here if each.kind in ALLOCATIONS) if self.process.may_have_leaked else 0

    @property
    def measured(self) -> int | None:
        if len(self.capture.devices) == 1 or self.process.meter is None:
            return self.process.analysis.measured
        return self.device.measured and self.device.measured[self.process.meter]


def _total(figures: Iterable[int | None]) -> int | None:
    known = list(figures)
    return None if None in known else sum(filter(None, known))


def _peak(uses: Sequence[_Use]) -> int | None:
    peaks = [peak_on(use.device, use.capture) for use in uses]
    together = highest_together([use.capture for use in uses], [peak or 0 for peak in peaks])
    return _total(peaks[index] for index in together)


def devices_of(truth: GroundTruth) -> list[DeviceResult]:
    gpus: dict[str, list[_Use]] = defaultdict(list)
    for process in truth.processes:
        for device in sorted(process.capture.devices, key=lambda device: device.ordinal):
            gpus[device.uuid].append(_Use(process, device))
    return [
        DeviceResult(
            ordinal=uses[0].device.ordinal,
            uuid=uuid,
            name=uses[0].device.name,
            peak_bytes=None if truth.peak_bytes is None else _peak(uses),
            leaked_bytes=None if truth.leaked is None else sum(use.leaked for use in uses),
            measured_bytes=_total(use.measured for use in uses),
            context_bytes=uses[0].device.context_bytes,
        )
        for uuid, uses in gpus.items()
    ]


def main_gpu(truth: GroundTruth, devices: Sequence[DeviceResult]) -> str | None:
    """The one that lost most, or else the one with the highest peak."""
    lost: Counter[str | None] = Counter()
    for process in truth.processes:
        uuids = {device.ordinal: device.uuid for device in process.capture.devices}
        for item in process.analysis.items:
            if item.item_class in LOST and item.origin.device is not None:
                lost[uuids.get(item.origin.device)] += item.bytes
    leading = max(devices, key=lambda device: (lost[device.uuid], device.peak_bytes or 0), default=None)
    return leading.uuid if leading else truth.gpu


def stray_contexts(devices: Sequence[DeviceResult]) -> list[Reason]:
    """As when a rank calls CUDA before it has chosen its own GPU."""
    idle = [device for device in devices if device.peak_bytes == 0]
    stray = idle if len(idle) < len(devices) else []
    return [Why.STRAY_CONTEXT(ordinal=device.ordinal, bytes=device.context_bytes) for device in stray]
