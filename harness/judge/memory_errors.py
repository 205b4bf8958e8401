"""The program's own memory errors. While they stand, no failure of the tool is put down to the tool."""

from collections import Counter

from msgspec.structs import replace

from ..model.results import BAD_FREE, InvalidAccess
from .ground_truth import GroundTruth
from .tool.failed_calls import bad_frees
from .tool.toollog import ToolLog


def refused_frees(truth: GroundTruth) -> list[InvalidAccess]:
    """By the probe. What a framework does with its own blocks is not for the user to mend."""
    counts: Counter[InvalidAccess] = Counter()
    for process in truth.processes:
        for index, site in enumerate(process.capture.sites):
            if site.bad_frees and not (origin := process.analysis.origins[index]).owner:
                counts[InvalidAccess(kind=BAD_FREE, kernel=origin.called, site=origin.site)] += site.bad_frees
    return [replace(error, count=count) for error, count in counts.most_common()]


def memory_errors(truth: GroundTruth, log: ToolLog) -> list[InvalidAccess]:
    """Both see a bad free, and the probe knows better whose it is."""
    probe_saw_one = any(site.bad_frees for process in truth.processes for site in process.capture.sites)
    return [*log.accesses, *(refused_frees(truth) if probe_saw_one else bad_frees(log.failed_calls))]
