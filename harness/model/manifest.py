"""What a run expects to find in its folder. It is written first, so a missing record is noticed."""

import os
from binascii import crc_hqx
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from .cases import Case, CaseId
from .machine import Environment, Seat, ToolBuild
from .secrets import masked, secrets_in
from .units import MIB
from .waivers import Baseline, Suppressions

MANIFEST_FORMAT = 1

PROBE = "probe"
REPROBE = "probe.2"
ATTEMPTS = 3
"""How often a case is run under a tool that crashes on it."""

FAIL_ON = ("leak", "growth", "handle", "peak", "memory-error", "missed", "partial", "false-alarm")
MAY_FAIL_ON = (*FAIL_ON, "accumulation", "device-growth", "host-growth", "retained", "unexplained", "blind-spot")


def attempts_under(tool: ToolBuild) -> list[str]:
    """The names of the passes, in the order in which they are tried."""
    return [tool.key, *(f"{tool.key}.attempt-{number}" for number in range(2, 1 + ATTEMPTS))]


class Job(Struct, kw_only=True, omit_defaults=True, rename={"preflight": "census"}):
    """One program at one world size."""

    id: CaseId
    world_size: Annotated[int, Meta(gt=0, le=1 << 20)] = 1
    name: str = ""
    """As the user gave it. The id has only what a folder's name can."""
    is_test: bool = False
    """A test runner judges its exit status, and it need not use the GPU."""
    command: list[str] = []
    case: Case | None = None
    compiler: str | None = None
    compile_command: list[str] = []
    """How a stranger would build it, from a folder that holds the source."""
    compile_first: list[list[str]] = []
    """The commands that make the object files which that one names."""
    case_file: str | None = None
    """Where a user's own case was read from."""
    launcher: list[str] = []
    source_digest: str | None = None
    repeat: list[str] = []
    """The leakcov command that runs this job again."""
    skipped: str | None = None
    error: str | None = None
    reported: bool = True
    """False for a canary that runs only to vouch for the tools."""
    preflight: list[Seat] = []
    tools: list[str] | None = None
    """The keys of the tools that it ran under, where merged runs differ. None is all of them."""
    command_check: int | None = None
    """Tells commands apart whose arguments were left out. It is too short to give any of them away."""

    @property
    def checksum(self) -> int:
        return crc_hqx(os.fsencode("\0".join(self.command)), 0) if self.command_check is None else self.command_check

    def without_secrets(self) -> "Job":
        """A bug report needs a case's arguments and flags, so only those that look like secrets are masked."""
        case = self.case and replace(self.case, args=tuple(masked(self.case.args)))
        if case and case.build:
            case = replace(case, build=replace(case.build, flags=tuple(masked(case.build.flags))))
        words = {name: masked(getattr(self, name)) for name in ("command", "repeat", "launcher", "compile_command")}
        first = list(map(masked, self.compile_first))
        return replace(self, case=case, compile_first=first, command_check=self.checksum, **words)


class Policy(Struct, kw_only=True):
    threshold: int = 16 * MIB
    fail_on: tuple[str, ...] = FAIL_ON
    max_peak: int | None = None
    baseline: Baseline | None = None
    suppressions: Suppressions | None = None


class Manifest(Struct, kw_only=True):
    FORMAT: ClassVar[int] = MANIFEST_FORMAT

    format: int = MANIFEST_FORMAT
    mode: Literal["run", "audit"]
    environment: Environment
    tools: list[ToolBuild]
    jobs: list[Job]
    policy: Policy = field(default_factory=Policy)
    input_errors: list[str] = []
    """Case files that could not be read."""
    recorded: bool = False

    @property
    def secrets(self) -> set[str]:
        """Only a run of an earlier release has any."""
        return {secret for job in self.jobs for words in (job.command, job.repeat) for secret in secrets_in(words)}

    def tools_of(self, job: Job) -> list[ToolBuild]:
        return [tool for tool in self.tools if job.tools is None or tool.key in job.tools]
