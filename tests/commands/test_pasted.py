"""Reproducers as people paste them: sources with no case file, and the rest on the command line."""

import os

import pytest

from harness.cli.main import _parse
from tests.commands.test_evidence import START, reproduce  # noqa: F401
from tests.commands.test_own_cases import write
from tests.support import MIB

MAIN = f"""#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include "size.h"
int main(int n, char **v) {{ {START}
int bytes = size(atoi(v[1])); cuMemAlloc(&p, bytes); printf("lost: %d bytes\\n", bytes); }}
"""
FILES = {
    "src/main.c": MAIN,
    "src/size.c": "#include <math.h>\n/* main() calls this */\nint size(int n) { return n * pow(n, POWER); }\n",
    "inc/size.h": "int size(int);\n",
}


@pytest.mark.parametrize("folder", ["plain", os.fsdecode(b"caf\xe9")], ids=["plain", "not UTF-8"])
def test_sources_flags_libraries_and_arguments_make_one_program_and_its_bundle(leakcov, reproduce, folder):  # noqa: F811
    write(leakcov.folder / folder, FILES)
    words = f"{folder}/src/main.c", f"-I{folder}/inc", "-DPOWER=21", f"{folder}/src/size.c", "-lm", "--", "2"
    ran = leakcov("run", "--out", "out", "--tool", leakcov.tool("honest"), *words)
    assert (ran.result["case"], ran.result["leaked_bytes"]) == ("own/main", 4 * MIB)
    assert "moved" not in leakcov("evidence", "out", "--out", "bundles").said
    assert reproduce(leakcov.folder / "bundles/own-main.tar.gz").split()[-3:] == ["reproducer", "0", str(4 * MIB)]


def test_the_command_that_repeats_a_run_has_all_that_was_typed(leakcov):
    write(leakcov.folder, FILES)
    words = "src/main.c", "src/size.c", "--flags=-I inc -DPOWER=21", "--library", "m", "--", "2"
    repeat = leakcov("run", "--out", "out", "--tool", leakcov.tool("honest"), *words).report["cases"][0]["repeat"]
    assert leakcov("run", "--out", "again", *repeat[2:]).result["leaked_bytes"] == 4 * MIB


@pytest.mark.parametrize(("options", "cases"), [((), ["own/a", "own/b"]), (("--one-program",), ["own/b"])])
def test_each_source_with_a_main_is_a_program_unless_told_otherwise(builder, options, cases):
    write(builder.folder, {"a.c": "#if 0\nint main(void) {}\n#endif\n", "b.c": "int main(void) {}\n"})
    assert [result["case"] for result in builder("run", "a.c", "b.c", *options, "--out", "out").results] == cases


def test_files_may_still_follow_two_dashes():
    assert [str(file) for file in _parse(["run", "--", "-odd.cu"]).files] == ["-odd.cu"]


def test_flags_for_no_source_are_refused(bare):
    ran = bare("run", "-k", "vmm", "-O2")
    assert (ran.status, "for sources on the command line" in ran.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.c", "void gone(void);\nint main(void) { gone(); }", "undefined reference to `gone'"),
        (
            "a.cu",
            "#warning a\n" * 90 + "int main() { return gone; }",
            'a.cu(91): error: identifier "gone" is undefined',
        ),
    ],
)
def test_the_console_has_the_compilers_own_error(builder, name, text, words):
    write(builder.folder, {name: text})
    assert words in builder("run", name, "--out", "out").stdout


@pytest.mark.parametrize("head", ["#include <cuda.h>", "#include <cuda_runtime.h>", "#include <openacc.h>"])
def test_a_plain_inline_function_in_c_links(builder, head):
    write(builder.folder, {"a.c": f"{head}\ninline int one(void) {{ return 1; }}\nint main(void) {{ return one(); }}"})
    assert builder("run", "a.c", "--out", "out").result["finding"] == "skipped"
