"""What a command asks for. Files are named here and read later, once an earlier run has been set aside."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ..build.cache import private_cache
from ..build.compilers import Choices
from ..model.errors import InputError
from ..model.manifest import Policy
from ..model.results import MATRIX_HEADING
from ..model.waivers import Baseline, Suppressions
from ..pasted import Extras
from ..store.files import read_text, read_toml
from ..store.ownership import refuse_to_replace


def build_folder_at(named: Path | None) -> Path:
    folder = named or os.environ.get("LEAKCOV_BUILD_DIR")
    if folder and Path(folder).exists() and not Path(folder).is_dir():
        raise InputError(f"--build-dir: {folder} is not a folder")
    return Path(folder).resolve() if folder else private_cache()


def option_words(options: Mapping[str, Sequence[object]]) -> list[str]:
    """Each option with each of its values. None stands for one that was not given."""
    words = []
    for option, values in options.items():
        for text in (str(value) for value in values if value is not None):
            words += [f"{option}={text}"] if text.startswith("-") else [option, text]
    return words


@dataclass(frozen=True)
class Gate:
    """None leaves a setting as it is."""

    threshold: int | None = None
    fail_on: tuple[str, ...] | None = None
    max_peak: int | None = None
    baseline: Path | None = None
    suppressions: Path | None = None

    @property
    def words(self) -> list[str]:
        """The options that ask for it again."""
        fail_on = None if self.fail_on is None else ",".join(self.fail_on) or "none"
        return option_words(
            {
                "--threshold": [self.threshold],
                "--fail-on": [fail_on],
                "--max-peak": [self.max_peak],
                "--baseline": [self.baseline],
                "--suppressions": [self.suppressions],
            }
        )

    def policy(self, stored: Policy | None = None) -> Policy:
        """What was asked for, over what was stored with a run."""
        policy = stored or Policy()
        fail_on = self.fail_on
        if fail_on is None and self.max_peak is not None and "peak" not in policy.fail_on:
            fail_on = (*policy.fail_on, "peak")
        changes = {
            "threshold": self.threshold,
            "fail_on": fail_on,
            "max_peak": self.max_peak,
            "baseline": self.baseline and read_toml(self.baseline, Baseline),
            "suppressions": self.suppressions and read_toml(self.suppressions, Suppressions),
        }
        return replace(policy, **{name: value for name, value in changes.items() if value is not None})


@dataclass(frozen=True)
class Outputs:
    folder: Path
    baseline: Path | None = None
    suppressions: Path | None = None
    matrix: Path | None = None

    def refuse_foreign_files(self) -> None:
        """Before anything runs. Each of these files is updated or replaced at the end."""
        for path, kind in ((self.baseline, Baseline), (self.suppressions, Suppressions)):
            if path and path.exists():
                read_toml(path, kind)
        refuse_to_replace(self.matrix, "--matrix", lambda path: read_text(path).startswith(MATRIX_HEADING))


@dataclass(frozen=True)
class Observation:
    tools: Sequence[str]
    variants: Sequence[str]
    tool_options: Sequence[str]
    tool_alone: bool
    launcher: str | None
    timeout: float
    typed_timeout: float | None
    skip_hooks: Sequence[str]
    build_folder: Path | None

    @property
    def words(self) -> list[str]:
        """The options that ask for it again."""
        options: dict[str, Sequence[object]] = {
            "--tool": self.tools,
            "--variant": self.variants,
            "--launcher": [self.launcher],
            "--timeout": [self.typed_timeout],
            "--disable-hook": self.skip_hooks,
        }
        for_the_tool = [f"--tool-option={option}" for option in self.tool_options]
        if self.tool_alone:
            for_the_tool.append("--tool-alone")
        return [*option_words(options), *for_the_tool]


@dataclass(frozen=True)
class AuditRequest:
    command: list[str]
    launched_by: list[str]
    """The launcher and its options, where the command was typed with one before it."""
    name: str | None
    is_test: bool
    no_tool: bool
    """It was said in so many words."""
    duration: float | None
    grace: float
    between: str | None
    ranks: int | None
    only: Literal["probe", "tool", "reprobe"] | None
    observation: Observation
    gate: Gate
    outputs: Outputs

    @property
    def wants_a_tool(self) -> bool:
        """An option that means nothing without a tool asks for one too."""
        seen = self.observation
        return bool(seen.tools or seen.variants or seen.tool_options or self.only == "tool") or (
            bool(seen.tool_alone or self.between) and not self.no_tool and not self.duration
        )


@dataclass(frozen=True)
class CatalogueRequest:
    texts: Sequence[str]
    case_files: Sequence[Path]
    files: Sequence[Path]
    """Sources or case files. If there are any, only their cases run."""
    extras: Extras
    ranks: Sequence[int]
    block_bytes: int | None
    jobs: int | None
    compilers: Choices
    observation: Observation
    gate: Gate
    outputs: Outputs


@dataclass(frozen=True)
class EvidenceRequest:
    run: Path
    case: str
    """An id or part of one. Empty is every case."""
    also: Sequence[Path]
    case_files: Sequence[Path]
    with_blind: bool
    each_case: bool
    out: Path
