"""Why the judge decided as it did. `report.sentences` has the words for each cause."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple


class Why(Enum):
    # How a pass ended. Each is worded as the rest of a sentence.
    EXITED = auto()
    SIGNALLED = auto()
    VANISHED = auto()
    DIED_WITH_WRAPPER = auto()
    KILLED_FROM_OUTSIDE = auto()
    TIMED_OUT = auto()
    STOPPED = auto()
    INTERRUPTED = auto()
    FLOODED = auto()
    NOT_STARTED = auto()
    SUCCEEDED = auto()

    # Why a pass's records cannot be used
    QUOTED = auto()
    PASS_DAMAGED = auto()
    LEFT_NO_RECORD = auto()
    RANK_LEFT_NO_RECORD = auto()
    PASS_UNFINISHED = auto()
    WRONG_RANK = auto()
    SECOND_WRITER = auto()
    MIXED_LAUNCHES = auto()
    OTHER_JOB = auto()
    CAPTURE_DAMAGED = auto()
    DIED_STARTING = auto()
    SCRATCH_FULL = auto()
    SCRATCH_UNREADABLE = auto()
    NO_GPU_USE = auto()
    STILL_RUNNING = auto()
    NO_METER = auto()

    # The tool's log
    NO_LOG = auto()
    LOG_HAS_FAILURE = auto()
    LOG_EMPTY = auto()
    LOG_WITHOUT_LEAK_CHECK = auto()
    LOG_OF_NO_TOOL = auto()
    LOG_WITHOUT_SUMMARY = auto()
    LOG_CUT_SHORT = auto()
    XML_CUT_SHORT = auto()
    XML_AT_PRINT_LIMIT = auto()
    XML_WITHOUT_LEAKS = auto()
    ZERO_AFTER_FAULT = auto()
    TOOL_PASS_FAILED = auto()
    NO_SUMMARY = auto()
    SUMMARY_DISAGREES = auto()

    # A case's declaration
    DECLARATION_DISAGREES = auto()
    NO_LEAK_THROUGH = auto()
    LIVE_TABLE_LACKS = auto()
    UNDECLARED = auto()

    # The tool's finding
    REPORTED_TOO_LITTLE = auto()
    REPORTED_OTHER_BLOCKS = auto()
    REPORTED_FREED = auto()
    SILENT_ON_GROWTH = auto()
    SILENT_ON_PARTS = auto()
    SILENT_ON_HELD = auto()
    SILENT_ON_UNEXPLAINED = auto()
    NOTHING_TO_REPORT = auto()
    REPORTED_RIGHTLY = auto()
    REPORTED_CODE = auto()
    OVERSTATED = auto()
    UNCONFIRMED = auto()
    OUTSIDE_METER = auto()
    PASSES_DIFFER = auto()
    OTHER_WORK = auto()
    LEAK_DID_NOT_RECUR = auto()
    NOT_REPEATED = auto()
    LEAKED_TWO_WAYS = auto()
    FREES_FAILED = auto()
    TOOL_SILENCED = auto()
    TOOL_OPTIONS = auto()
    TOOL_TRIED_AGAIN = auto()
    BLIND = auto()
    UNPROVEN = auto()
    ALL_OF = auto()

    # What the tool's manual promises
    PROMISED = auto()
    NOT_PROMISED = auto()
    NEEDS_TEARDOWN = auto()

    # The verdict on the program
    NOT_RUN = auto()
    PROGRAM_FAILED = auto()
    FAILED_HOLDING = auto()
    PROCESS_FAILED = auto()
    FAULTS = auto()
    MEMORY_ERRORS = auto()
    MEMORY_ERRORS_FIRST = auto()
    FAILED_CALLS = auto()
    NOTHING_LEAKED = auto()
    NOTHING_LOST_YET = auto()
    BUT_ACCUMULATES = auto()
    USE_UNRECORDED = auto()
    OUTSIDE_POOLS = auto()
    OPAQUE_POOL = auto()
    CARVED_UP = auto()
    POOL_UNCHECKED = auto()
    UNEXPLAINED = auto()
    LIKELY_NEIGHBOUR = auto()
    LIKELY_CONTENTION = auto()
    LIKELY_UNSEEN_CALL = auto()
    LIKELY_UNKNOWN_CALL = auto()
    UNKNOWN_CALLS = auto()
    PYTHON_UNREAD = auto()
    LIVE_TABLE_ALONE = auto()
    STRAY_CONTEXT = auto()
    RAN_OUT_OF_MEMORY = auto()
    FRAGMENTED = auto()
    SITES_FULL = auto()
    NEEDS_NAMES = auto()
    NO_NAMES = auto()

    # Tests, fixtures and ranges
    LEFT_BEHIND = auto()
    NOTHING_LEFT = auto()
    MAX_LEAK = auto()
    WITHIN_MAX_LEAK = auto()
    OVER_MAX_PEAK = auto()
    BAD_MARK = auto()
    SIZES_SAMPLED = auto()
    TEST_UNFINISHED = auto()
    TEST_FORKED = auto()
    TEST_FAILED = auto()
    TEST_SKIPPED = auto()
    TESTS_FAIL = auto()
    NO_TEST_PASSED = auto()
    ALLOWED_BY_TESTS = auto()
    NONE_MADE_IN = auto()
    DEATH_TESTS = auto()
    LEFT_TO_RUNNER = auto()

    # Checks
    FINDING = auto()
    NO_TOOL = auto()
    EXPECTED_CRASH = auto()
    CANNOT_TELL = auto()
    SUPPRESSED = auto()
    NOT_COUNTED = auto()
    NOT_COUNTED_OR_SUPPRESSED = auto()
    ONLY_A_NOTE = auto()
    PEAK_WITHIN = auto()
    PEAK_OVER = auto()
    PEAK_UNKNOWN = auto()
    PEAK_NOT_RECORDED = auto()

    # Waivers
    KNOWN = auto()
    BLINDNESS_ACCEPTED = auto()
    NO_LONGER_BLIND = auto()
    NO_LONGER_MISSED = auto()
    COMES_AND_GOES = auto()
    NEWER_THAN_BASELINE = auto()
    NEWER_AND_UNCHECKED = auto()
    NO_BASELINE_SCOPE = auto()
    UNUSED_RULE = auto()
    RULE_OVER_CAP = auto()

    def __call__(self, **facts: object) -> "Reason":
        return Reason(self, facts)


class Reason(NamedTuple):
    why: Why
    facts: Mapping[str, object]
    """Figures, names, lines and other reasons."""
