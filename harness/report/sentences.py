"""The words for each of the judge's reasons.

A field's format is the name of one of the forms below, or a phrase with %s that is left out with its fact.
"""

import signal
from collections.abc import Callable, Sequence
from string import Formatter
from typing import Any

from ..model.analysis import Origin
from ..model.reasons import Reason, Why
from ..model.units import plural, size
from .advice import cause_of, describe_accesses, describe_accumulation, describe_faults, rate_of
from .paths import brief_path
from .pools import describe_fragmentation, describe_opaque, describe_out_of_memory, opaque_remedy

SENTENCES = {
    # How a pass ended. Each is worded as the rest of a sentence.
    Why.EXITED: "exited with status {status}",
    Why.SIGNALLED: "was killed by {signal:signal}",
    Why.VANISHED: "ended without calling exit, and its status could not be seen",
    Why.DIED_WITH_WRAPPER: "was killed together with its wrapper, and left an unfinished record",
    Why.KILLED_FROM_OUTSIDE: "was ended from outside, by a batch system, a launcher or a SIGKILL to leakcov",
    Why.TIMED_OUT: "timed out after {seconds} s",
    Why.STOPPED: "was stopped after --duration",
    Why.INTERRUPTED: "was interrupted",
    Why.FLOODED: "was ended, since the tool only went on printing a kernel's errors",
    Why.NOT_STARTED: "did not start",
    Why.SUCCEEDED: "succeeded",
    # Why a pass's records cannot be used
    Why.QUOTED: "{text}",
    Why.PASS_DAMAGED: "the record of the {whose}'s pass is damaged: {error}",
    Why.LEFT_NO_RECORD: "the program left no record of the {whose}'s pass{last_words:last-words}",
    Why.RANK_LEFT_NO_RECORD: "this rank left no record of the {whose}'s pass{last_words:last-words}",
    Why.PASS_UNFINISHED: (
        "the record of the {whose}'s pass is unfinished, and its scratch files are not here; try `leakcov report`"
        " on {host}"
    ),
    Why.WRONG_RANK: "the {whose}'s pass ran as rank {ran} of {of}, not {rank} of {size}",
    Why.SECOND_WRITER: (
        "a second process{batch_job: of job %s} came to record this rank's pass, so the record may be a stale one;"
        " give each job its own --out, and each rank its own number"
    ),
    Why.MIXED_LAUNCHES: "the ranks' records come from different jobs or launches",
    Why.OTHER_JOB: "these records are of job {theirs}, not this job, {ours}; give the report another --out",
    Why.CAPTURE_DAMAGED: "a process's record is missing or damaged: {error}",
    Why.DIED_STARTING: "the program died while the probe was starting",
    Why.SCRATCH_FULL: "the probe ran out of room for its scratch file; free disk, raise `ulimit -f`, or set TMPDIR",
    Why.SCRATCH_UNREADABLE: "the probe's scratch file could not be written or was damaged; is TMPDIR full?",
    Why.NO_GPU_USE: "the program never used the GPU: it made no CUDA context",
    Why.STILL_RUNNING: "unfinished: the program was still running after {seconds} s",
    Why.NO_METER: (
        "no meter can be trusted: the GPU is shared or unreadable, and NVML gives no figure for this process"
    ),
    # The tool's log
    Why.NO_LOG: "it printed nothing, and wrote no log",
    Why.LOG_HAS_FAILURE: 'the tool said "{words}"',
    Why.LOG_EMPTY: "the log is empty: the tool printed nothing",
    Why.LOG_WITHOUT_LEAK_CHECK: "there is no LEAK SUMMARY: the tool ran without --leak-check full",
    Why.LOG_OF_NO_TOOL: "there is no LEAK SUMMARY, and no sign of compute-sanitizer or cuda-memcheck",
    Why.LOG_WITHOUT_SUMMARY: "the log is cut short: it lists {listed:size} of leaks, but has no LEAK SUMMARY",
    Why.LOG_CUT_SHORT: "the log is cut short: not every run in it ends with both of its summary lines",
    Why.XML_CUT_SHORT: "the XML is cut short or damaged: {error}",
    Why.XML_AT_PRINT_LIMIT: "it has {records} records, the tool's default limit; run it again with --print-limit 0",
    Why.XML_WITHOUT_LEAKS: "the XML lists no leak, but does not say whether the leak check ran; save the text log",
    Why.ZERO_AFTER_FAULT: "a zero after a kernel fault proves nothing: the context may have died before the leak check",
    Why.TOOL_PASS_FAILED: "the tool's pass {failure}",
    Why.NO_SUMMARY: "the tool gave no complete summary: {problem}{failure:; it %s}{last_words:last-words}",
    Why.SUMMARY_DISAGREES: "the tool's summary says {reported} bytes, but it lists {listed}",
    # A case's declaration
    Why.DECLARATION_DISAGREES: "harness error: the probe disagrees with the case's declaration: {differences}",
    Why.NO_LEAK_THROUGH: "it shows no leak through {library}",
    Why.LIVE_TABLE_LACKS: "it lacks {count} x {bytes:size}",
    Why.UNDECLARED: "it has an undeclared {count} x {bytes} B",
    # The tool's finding
    Why.REPORTED_TOO_LITTLE: "reported {reported:size} but {leaked:size} leaked",
    Why.REPORTED_OTHER_BLOCKS: (
        "reported {reported:size}, {other:size} of it for other blocks, but {leaked:size} leaked"
    ),
    Why.REPORTED_FREED: "reported {reported:size}, but {freed:size} in {blocks:blocks} had been freed",
    Why.SILENT_ON_GROWTH: (
        "reported {reported:size}, but {first:space} memory grows by {first:rate}, {bytes:size} in all"
    ),
    Why.SILENT_ON_PARTS: "reported {reported:size}, but {bytes:size} is lost inside a pool: {first:cause}",
    Why.SILENT_ON_HELD: "reported {reported:size}, but {held:size} more is gone: {most:cause}",
    Why.SILENT_ON_UNEXPLAINED: "reported {reported:size}, but {held:size} more is gone: no call explains it",
    Why.NOTHING_TO_REPORT: "reported 0 B, and nothing leaked",
    Why.REPORTED_RIGHTLY: "reported {reported:size}, which was never freed",
    Why.REPORTED_CODE: (
        "reported {reported:size} of code in modules that were never unloaded, as a runtime's own are not"
    ),
    Why.OVERSTATED: "reported {reported:size}, which overstates the {leaked:size} that was never freed",
    Why.UNCONFIRMED: "{reason}; the probe cannot confirm it",
    Why.OUTSIDE_METER: (
        "reported {reported:size}, and the meter outside the program showed {measured:size}; {problem}"
    ),
    Why.PASSES_DIFFER: "the program {alone} alone, but {under_tool} under the tool",
    Why.OTHER_WORK: (
        "the program did other work under the tool: {second:calls} to launch, copy or allocate, against {first}"
        " in its first run; --between can restore its files"
    ),
    Why.LEAK_DID_NOT_RECUR: "under the tool the program did not repeat the leak at {origin:path}",
    Why.NOT_REPEATED: "the program does not leak the same way twice: {how}",
    Why.LEAKED_TWO_WAYS: "it leaked {first:size} and then {second:size}",
    Why.FREES_FAILED: "the program made an invalid access under the tool, after which its frees fail",
    Why.TOOL_SILENCED: "{reason}, but an option that the tool was given may have left leaks out",
    Why.TOOL_OPTIONS: "the tool ran with {options}",
    Why.TOOL_TRIED_AGAIN: "the tool failed on this case and was tried again; this is attempt {attempt}",
    Why.BLIND: "the tool is blind on this GPU: it reported nothing for the canary's plain leak",
    Why.UNPROVEN: "the tool never completed the canary, so its silence proves nothing",
    Why.ALL_OF: "{reasons}",
    # What the tool's manual promises
    Why.PROMISED: ("the manual's leak check covers device memory from the driver and runtime APIs that is never freed"),
    Why.NOT_PROMISED: "{scope}, which this is not",
    Why.NEEDS_TEARDOWN: "cuda-memcheck's manual promises a leak check only if the program destroys its context",
    # The verdict on the program
    Why.NOT_RUN: "the program did not run",
    Why.PROGRAM_FAILED: "the program {failure}{last_words:last-words}{problem:; %s}",
    Why.FAILED_HOLDING: "the program {failure} with {live:size} live{last_words:last-words}{problem:; %s}",
    Why.PROCESS_FAILED: "the process {process} {failure}",
    Why.FAULTS: "{items:faults}",
    Why.MEMORY_ERRORS: "the program has a memory error: {errors:accesses}",
    Why.MEMORY_ERRORS_FIRST: "{errors}; mend that first. The tool's finding is {reason}",
    Why.FAILED_CALLS: "under the tool, CUDA calls failed, which the program may have expected: {calls:failed-calls}",
    Why.NOTHING_LEAKED: "nothing leaked",
    Why.NOTHING_LOST_YET: "nothing leaked; {live:size} was live when it was stopped",
    Why.BUT_ACCUMULATES: "{reason}; but {items:accumulation}",
    Why.USE_UNRECORDED: (
        "{items:accumulation}; the release that made this run did not record use, so run it again to tell whether"
        " that is growth"
    ),
    Why.OUTSIDE_POOLS: "outside pools, {reason}; {pools}",
    Why.OPAQUE_POOL: "{pool:opaque}",
    Why.CARVED_UP: "the block from {origin:path} seems to be carved up by an arena, whose parts cannot be seen",
    Why.POOL_UNCHECKED: "{pool:opaque}; {pool:opaque-remedy}",
    Why.UNEXPLAINED: "{bytes:size} is unexplained; {likely}",
    Why.LIKELY_NEIGHBOUR: "only the whole device could be metered, so another process may have taken it",
    Why.LIKELY_CONTENTION: "most likely it was taken by a call at {origin:path}, which could not be measured singly",
    Why.LIKELY_UNSEEN_CALL: "most likely a call that the probe does not hook took it{origin:, near %s}",
    Why.LIKELY_UNKNOWN_CALL: "most likely it was taken by {calls}, which this leakcov does not know",
    Why.UNKNOWN_CALLS: "the program called {calls}, which this leakcov does not know and can only meter",
    Why.PYTHON_UNREAD: "the frames of this build of Python 3.{minor} cannot be read, so paths have no Python lines",
    Why.LIVE_TABLE_ALONE: (
        "this GPU shares the host's memory and has no meter, so blocks and handles are counted, but not what the driver"
        " takes for itself"
    ),
    Why.STRAY_CONTEXT: (
        "GPU {ordinal} has a context{bytes:of-size} that was never used; choose the device before the first CUDA call,"
        " or hide the others with CUDA_VISIBLE_DEVICES"
    ),
    Why.RAN_OUT_OF_MEMORY: "{oom:oom}",
    Why.FRAGMENTED: "{pool:fragmentation}",
    Why.SITES_FULL: (
        "the program has more stacks than the probe keeps, so {bytes:size} from later ones cannot be classed"
    ),
    Why.NEEDS_NAMES: "{bytes:size} cannot be classed without function names; {names}",
    Why.NO_NAMES: "addr2line gave no names or lines for {modules}; is binutils installed?",
    # Tests, fixtures and ranges
    Why.LEFT_BEHIND: "{items:faults}{over:; that is over %s}",
    Why.NOTHING_LEFT: "it left nothing behind",
    Why.MAX_LEAK: "its max_leak of {budget:size}",
    Why.WITHIN_MAX_LEAK: "it left {lost:size} behind, within its max_leak of {budget:size}",
    Why.OVER_MAX_PEAK: "its peak was {peak:size}, over its max_peak of {budget:size}",
    Why.BAD_MARK: "its leakcov marker cannot be read: {problem}",
    Why.SIZES_SAMPLED: "JAX's arrays are measured only from time to time",
    Why.TEST_UNFINISHED: "it did not reach its end, so it was not judged",
    Why.TEST_FORKED: "it ran in a forked process, where it cannot be judged; run it without --forked",
    Why.TEST_FAILED: "it failed or was skipped, so it may not have tidied up, and was not judged",
    Why.TEST_SKIPPED: "it was skipped, and left nothing behind",
    Why.TESTS_FAIL: "in {names:first-few}",
    Why.NO_TEST_PASSED: "no test passed, so none was judged",
    Why.ALLOWED_BY_TESTS: "within the tests' own max_leak: {reason}",
    Why.NONE_MADE_IN: "nothing that is blamed was made in it",
    Why.DEATH_TESTS: "{count:death-tests} used the GPU; what a process holds when it is meant to die is not judged",
    Why.LEFT_TO_RUNNER: "the program {failure}, which is for its test runner to judge",
    # Checks
    Why.FINDING: "{finding}: {reason}",
    Why.NO_TOOL: "no tool was run",
    Why.EXPECTED_CRASH: "unchecked, as expected of a case built to crash: {reason}",
    Why.CANNOT_TELL: "unchecked, since {reason}",
    Why.SUPPRESSED: "suppressed: {reason}",
    Why.NOT_COUNTED: "not counted by --fail-on: {reason}",
    Why.NOT_COUNTED_OR_SUPPRESSED: "not counted by --fail-on, or suppressed: {reason}",
    Why.ONLY_A_NOTE: "note, {reason}",
    Why.PEAK_WITHIN: "the peak was {peak:size}{gpu: on GPU %s}, within --max-peak {budget:size}",
    Why.PEAK_OVER: "the peak was {peak:size}{gpu: on GPU %s}, over --max-peak {budget:size}{origin:; most at %s}",
    Why.PEAK_UNKNOWN: "the peak is not known: {reason}",
    Why.PEAK_NOT_RECORDED: "this run did not record it",
    # Waivers
    Why.KNOWN: "known {finding}: {reason}",
    Why.BLINDNESS_ACCEPTED: "the baseline accepts that this tool is blind on this GPU",
    Why.NO_LONGER_BLIND: (
        "the baseline says that this tool is blind, but now it sees: update the baseline with --write-baseline"
    ),
    Why.NO_LONGER_MISSED: (
        "the baseline expects {expected}, but this is now {now}: update the baseline with --write-baseline"
    ),
    Why.COMES_AND_GOES: "this case fails under the tool in some runs, and not in others",
    Why.NEWER_THAN_BASELINE: "new {finding}, in a case that is newer than the baseline; --write-baseline accepts it",
    Why.NEWER_AND_UNCHECKED: "a new case, newer than the baseline, could not be checked: {reason}",
    Why.NO_BASELINE_SCOPE: "the baseline has nothing for {tool} on {architecture} with driver branch {branch}",
    Why.UNUSED_RULE: "unused suppression: {rule}",
    Why.RULE_OVER_CAP: "suppression over its cap of {cap:size}: {rule}",
}


def _first_few(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


_SIGNALS = {number.value: number.name for number in signal.Signals}
_FORMS: dict[str, Callable[[Any], str]] = {
    "size": size,
    "of-size": lambda amount: f" of {size(amount)}" if amount else "",
    "blocks": lambda count: plural(count, "block"),
    "calls": lambda count: plural(count, "call"),
    "death-tests": lambda count: plural(count, "death test"),
    "first-few": _first_few,
    "signal": lambda number: _SIGNALS.get(number, f"signal {number}"),
    "last-words": lambda words: f" (it last printed: {words})" if words else "",
    "space": lambda line: "host" if line.space == "host" else "device",
    "rate": lambda line: rate_of(line) or "",
    "cause": lambda line: cause_of(line).partition(":")[0],
    "faults": describe_faults,
    "accumulation": describe_accumulation,
    "accesses": describe_accesses,
    "failed-calls": lambda calls: _first_few([f"{count:,} x {call} ({error})" for call, error, count in calls]),
    "opaque": describe_opaque,
    "opaque-remedy": opaque_remedy,
    "fragmentation": describe_fragmentation,
    "oom": describe_out_of_memory,
    "path": lambda origin: brief_path(origin.path) or "an unknown line",
}


class _Sentence(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec in _FORMS:
            return _FORMS[format_spec](value)
        text = _text(value)
        if "%s" in format_spec:
            return format_spec % text if value is not None and text else ""
        return text


def _text(fact: object) -> str:
    if isinstance(fact, Reason):
        return sentence(fact)
    if isinstance(fact, Origin):
        return brief_path(fact.path)
    return "; ".join(map(_text, fact)) if isinstance(fact, list) else str(fact)


def sentence(reason: Reason) -> str:
    return _Sentence().vformat(SENTENCES[reason.why], (), reason.facts)
