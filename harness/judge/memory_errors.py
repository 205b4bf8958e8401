"""The program's own memory errors. While they stand, no failure of the tool is put down to the tool."""

from collections import Counter

from msgspec.structs import replace

from ..model.results import BAD_FREE, InvalidAccess
from .tool.failed_calls import bad_frees
from .tool.toollog import ToolLog
from .truth import Truth


def refused_frees(truth: Truth) -> list[InvalidAccess]:
    """By the probe. What a framework does with its own blocks is not for the user to mend."""
    counts: Counter[InvalidAccess] = Counter()
    for process in truth.processes:
        for index, account in enumerate(process.book.accounts):
            if account.bad_frees and not (origin := process.statement.origins[index]).owner:
                counts[InvalidAccess(kind=BAD_FREE, kernel=origin.called, site=origin.site)] += account.bad_frees
    return [replace(error, count=count) for error, count in counts.most_common()]


def memory_errors(truth: Truth, log: ToolLog) -> list[InvalidAccess]:
    """Both see a bad free, and the probe knows better whose it is."""
    probe_saw_one = any(account.bad_frees for process in truth.processes for account in process.book.accounts)
    return [*log.accesses, *(refused_frees(truth) if probe_saw_one else bad_frees(log.failed_calls))]
