"""The scratch file's structures and constants, derived from the probe's own layout.h."""

import ctypes
import re
from typing import Any

from ...model.places import C_SOURCES

_SCALARS: dict[str, Any] = {
    "char": ctypes.c_char,
    "uint8_t": ctypes.c_uint8,
    "int32_t": ctypes.c_int32,
    "uint32_t": ctypes.c_uint32,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
}


def _constants(source: str) -> dict[str, int]:
    constants = {}
    for body in re.findall(r"enum \w* ?\{(.*?)\}", source, re.DOTALL):
        value = -1
        for name, given in re.findall(r"([A-Z_]+)(?: = (-?\w+))?", body):
            constants[name] = value = int(given, 0) if given else value + 1
    return constants


def _structures(source: str, constants: dict[str, int]) -> dict[str, Any]:
    types = dict(_SCALARS)
    for name, body in re.findall(r"struct (\w+) \{(.*?)\};", source, re.DOTALL):
        fields = []
        for base, declarators in re.findall(r"(?:struct )?(\w+) ([^;]+);", body):
            for star, field, length in re.findall(r"(\*?)(\w+)(?:\[(\w+)\])?", declarators):
                element = ctypes.c_void_p if star else types[base]
                fields.append((field, element * int(constants.get(length, length)) if length else element))
        types[name] = type(name, (ctypes.Structure,), {"_fields_": fields})
    return types


_SOURCE = re.sub(r"/\*.*?\*/", "", (C_SOURCES / "probe/core/layout.h").read_text(encoding="utf-8"), flags=re.DOTALL)
CONSTANTS = _constants(_SOURCE)
STRUCTURES = _structures(_SOURCE, CONSTANTS)


def names(prefix: str) -> dict[int, Any]:
    """An enum's members by value, as records spell them: MARK_OUT_OF_MEMORY is "out-of-memory"."""
    members = {value: name for name, value in CONSTANTS.items() if name.startswith(prefix)}
    return {value: name.removeprefix(prefix).lower().replace("_", "-") for value, name in members.items()}
