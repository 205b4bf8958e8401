"""The manual's commands, files and links. Slurm's script and GitHub's workflow have tests of their own."""

import contextlib
import re
import shlex
import tomllib

import msgspec
import pytest

from harness.assets import load_catalogue
from harness.cli.main import COMMANDS, _parse
from harness.model.cases import CaseFile
from harness.model.waivers import Baseline, Suppressions
from tests.support import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "tests/README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHERS_FLAGS = {
    "nox and pytest": "--require-gpu --leakcov --leakcov-out --leakcov-suppressions",
    "the tools": "--leak-check --padding --print-limit --target-processes --target-processes-filter --injection-path "
    "--detect-missing-module-unload --xml --save",
    "Slurm": "--time",
}
SESSIONS = {"sanitizer": "run", "mpi": "run", "audit": "audit", "build": "build", "versions": "versions"}


def blocks(language):
    return [text for page in PAGES for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def commands():
    for line in (line for text in blocks("sh") for line in text.splitlines()):
        words = shlex.split(line, comments=True)
        if "leakcov" in words and words[0] != "pip":
            yield words[words.index("leakcov") + 1 :]
        elif words[:2] == ["nox", "-s"] and words[2] in SESSIONS:
            yield [SESSIONS[words[2]], *words[4:]]


@pytest.mark.parametrize("words", list(commands()), ids=" ".join)
def test_each_command_is_one_that_leakcov_takes(words):
    assert _parse(words).run


@pytest.mark.parametrize("words", [words for words in commands() if words[0] == "list"], ids=" ".join)
def test_each_listing_finds_cases(bare, words):
    assert bare(*words).status == 0


def test_each_case_that_a_command_names_exists():
    named = [
        words[at + 1] for words in commands() for at, word in enumerate(words[:-1]) if word in ("-k", "--recorded")
    ]
    assert all(load_catalogue().matching([text]) for text in named if not text.startswith("-"))


def test_each_flag_that_the_text_names_exists(capsys):
    for command in COMMANDS:
        with contextlib.suppress(SystemExit):
            _parse([command, "--help"])
    flag = r"(?<![\w-])--[a-z][a-z-]+"
    known = set(re.findall(flag, " ".join([capsys.readouterr().out, *OTHERS_FLAGS.values()])))
    prose = (re.sub(r"(?s)```.*?```", "", page.read_text()) for page in PAGES)
    named = {name for text in prose for code in re.findall(r"`([^`]+)`", text) for name in re.findall(flag, code)}
    assert len(named) > 40
    assert named - known == set()


def test_each_source_file_that_the_architecture_names_exists():
    names = re.findall(r"`([\w/]+\.(?:py|c|h|def))`", (ROOT / "docs/architecture.md").read_text())
    files = [str(path) for folder in ("harness", "c_sources", "tests") for path in (ROOT / folder).rglob("*.*")]
    assert [name for name in names if not any(file.endswith(f"/{name}") for file in files)] == []


def test_each_toml_example_is_a_file_that_leakcov_reads():
    tables = list(map(tomllib.loads, blocks("toml")))
    kinds = {"case": CaseFile, "rule": Suppressions, "scope": Baseline}
    assert {type(msgspec.convert(table, kinds[next(iter(table))])) for table in tables} == set(kinds.values())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
