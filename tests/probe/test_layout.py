"""Python reads the scratch file's layout from layout.h. The compiler must agree with every figure that it derives."""

import ctypes

import pytest

from harness.build.probe import SOURCES
from harness.record.capture.layout import CONSTANTS, STRUCTURES
from tests.support import compile_c


def figures():
    yield from CONSTANTS.items()
    for name, structure in STRUCTURES.items():
        if issubclass(structure, ctypes.Structure):
            yield f"sizeof(struct {name})", ctypes.sizeof(structure)
            for field, _ in structure._fields_:
                yield f"offsetof(struct {name}, {field})", getattr(structure, field).offset
                yield f"sizeof(((struct {name} *)0)->{field})", getattr(structure, field).size


@pytest.mark.parametrize("name", ["plain", "aarch64"])
def test_each_size_offset_and_constant_is_the_compilers(rigs, name, tmp_path):
    checks = [f'_Static_assert({figure} == {value}, "{figure}");' for figure, value in figures()]
    (tmp_path / "check.c").write_text("\n".join(["#include <stddef.h>", '#include "core/layout.h"', *checks]))
    assert len(checks) > 300
    compile_c(tmp_path / "check.o", "-c", f"-I{SOURCES}", tmp_path / "check.c", compiler=rigs(name).system.compiler)
