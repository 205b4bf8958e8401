"""Finds where a launcher's own options end, and the program begins, in a line such as `srun -n 8 ./app`."""

import re
import shutil
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple


class _Grammar(NamedTuple):
    """Options are given without their dashes. Most that take a value need no entry: the value is no program."""

    switches: str
    named_values: str
    """Their value is a name, which may happen to be a program's."""
    folder: str
    """Their value is the folder that the ranks start in."""
    output: str = ""
    """They send the ranks' output to a file, or change its form."""
    pairs: str = ""
    several_programs: str = ""
    joins_values: bool = False
    """`-n8` is `-n 8`."""


_SRUN = _Grammar(
    switches="E H I K k l O Q s u v X Z contiguous disable-status exact exclusive hold immediate "
    "kill-on-bad-exit label no-allocate no-kill overcommit overlap oversubscribe preserve-env propagate quiet "
    "quit-on-interrupt spread-job unbuffered use-min-nodes verbose whole nice",
    named_values="A account C constraint D chdir e error i input J job-name o output p partition q qos w nodelist x "
    "exclude comment epilog prolog task-epilog task-prolog reservation",
    folder="D chdir",
    several_programs="multi-prog pty bcast test-only",
    joins_values=True,
)
_MPIRUN = _Grammar(
    switches="allow-run-as-root bycore bynode byslot d disable-auto-cleanup disable-x display-allocation display-map "
    "enable-x envall envnone genvall genvnone l merge-stderr-to-stdout nolocal nooversubscribe oversubscribe "
    "pernode prepend-rank print-all-exitcodes q quiet report-bindings tag-output timestamp-output "
    "use-hwthread-cpus v verbose xml abort-on-failure no-abort-on-failure label line-buffer no-label no-line-buffer "
    "no-transfer no-vni single-node-vni transfer",
    named_values="x H host hosts f hostfile machinefile launcher launcher-exec bootstrap rmk wd wdir path prefix "
    "output-filename outfile errfile xml-file map-by bind-to rank-by demux",
    folder="wd wdir",
    output="outfile outfile-pattern errfile errfile-pattern output output-filename xml xml-file",
    pairs="mca gmca omca pmixmca gpmixmca prtemca env genv",
    several_programs="app configfile",
)
"""Of Open MPI, MPICH and PALS together."""
_FLUX_RUN = _Grammar(
    switches="debug exclusive l label-io u unbuffered v vv vvv verbose x",
    named_values="B bank cwd error input job-name output q queue",
    folder="cwd",
    output="error output",
    several_programs="dry-run",
    joins_values=True,
)
_GRAMMARS = {"srun": _SRUN, "mpirun|mpiexec|orterun|prterun": _MPIRUN, "flux (mini )?run": _FLUX_RUN}
_LONGEST_NAME = 3
_SRUN_BUNDLE = re.compile(r"-(?P<switch>[EHlOQsuvXZ])(?P<others>\w.*)")
"""`-lN2` means `-l -N2`. These letters never take a value."""
_RANKS = re.compile(r"(?<!\S)(?:-np? ?|--np[ =]|--ntasks[ =])(\d+)(?!\S)")


class Option(NamedTuple):
    name: str
    words: Sequence[str]

    @property
    def value(self) -> str:
        """From `-D work`, `--chdir=work` or `-Dwork`."""
        if len(self.words) > 1:
            return self.words[-1]
        return self.words[0].lstrip("-").removeprefix(self.name).removeprefix("=")


def _grammar_of(line: Sequence[str]) -> tuple[_Grammar, int] | None:
    """With the number of words in the launcher's name."""
    for length in range(1, min(len(line), _LONGEST_NAME) + 1):
        name = " ".join([Path(line[0]).name, *line[1:length]])
        for names, grammar in _GRAMMARS.items():
            if re.fullmatch(rf"({names})(\.\S+)?", name):
                return grammar, length
    return None


def is_a_launcher(line: Sequence[str]) -> bool:
    return _grammar_of(line) is not None


def _program(word: str, folder: str = "") -> str | None:
    """The name by which it can be started, if it is one. Open MPI also looks for a bare name in the ranks' folder."""
    if "/" not in word and shutil.which(word):
        return word
    if folder:
        return shutil.which(Path(folder, word).absolute().as_posix())
    return shutil.which(word if "/" in word else f"./{word}")


def _values_taken(word: str, following: str, grammar: _Grammar) -> int | None:
    """None if that cannot be told."""
    name = word.lstrip("-")
    has_value_joined = "=" in word or (grammar.joins_values and not word.startswith("--") and len(name) > 1)
    if has_value_joined:
        return 0
    if name in grammar.switches.split():
        return 1 if following.isdecimal() and not _program(following) else 0  # Open MPI's -d is PALS's -d 8
    if name in grammar.pairs.split():
        return 1 if "=" in following else 2  # MPICH's -env A B is PALS's --env A=B
    if name in grammar.named_values.split():
        return 1
    if following.startswith("-") and not following[1:].isdecimal():
        return 0
    return None if _program(following) else 1


def _parted(line: Sequence[str]) -> tuple[_Grammar, list[Option], list[str]] | None:
    """The launcher's grammar, its leading options, and the words after them."""
    if (found := _grammar_of(line)) is None:
        return None
    grammar, length = found
    options, rest = [], list(line[length:])
    while rest and rest[0].startswith("-"):
        if grammar is _SRUN and (bundle := _SRUN_BUNDLE.fullmatch(rest[0])):
            rest[:1] = f"-{bundle['switch']}", f"-{bundle['others']}"
        word = rest[0]
        taken = 0 if word == "--" else _values_taken(word, rest[1] if rest[1:] else "-", grammar)
        name = word.lstrip("-").partition("=")[0]
        if taken is None or name in grammar.several_programs.split():
            return None
        options.append(Option(name[:1] if grammar.joins_values and word[1:2] != "-" else name, rest[: 1 + taken]))
        del rest[: 1 + taken]
    return grammar, options, rest


def options_of(line: Sequence[str]) -> list[Option] | None:
    """A known launcher's leading options. None for any other command, and where they cannot be told apart."""
    if (parts := _parted(line)) is None:
        return None
    _, options, _ = parts
    return options


def stated_ranks(launcher: Sequence[str]) -> int | None:
    """Most launchers spell this option alike, so an unknown one's line is searched too."""
    options = options_of(launcher)
    words = launcher[1:] if options is None else [word for option in options for word in option.words]
    stated = _RANKS.search(" ".join(words))
    return int(stated[1]) if stated else None


def without_output_options(line: Sequence[str]) -> list[str]:
    if (parts := _parted(line)) is None:
        return list(line)
    grammar, options, command = parts
    kept = [word for option in options if option.name not in grammar.output.split() for word in option.words]
    name = takewhile(lambda word: not word.startswith("-"), line[: len(line) - len(command)])
    return [*name, *kept, *command]


def split_launch(line: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """The launcher with its options, and the one program that it starts."""
    if not line or ":" in line or (parts := _parted(line)) is None:
        return None
    grammar, options, command = parts
    folder = next((option.value for option in reversed(options) if option.name in grammar.folder.split()), "")
    program = _program(command[0], folder) if command else None
    if program is None:
        return None
    launcher = [word for word in line[: -len(command)] if word != "--"]
    return launcher, [program, *command[1:]]
