"""The probe's functions for Python pools. c_sources/probe/sources/pools has their definitions."""

from __future__ import annotations

import ctypes
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from ctypes import c_bool, c_char_p, c_int64, c_uint64, c_void_p, py_object
from typing import Any, NamedTuple

WHOLE_PROCESS = -1
"""In place of a site."""

Survey = ctypes.PYFUNCTYPE(None)
Visit = ctypes.PYFUNCTYPE(None, py_object)

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "allocated": (None, c_char_p, c_uint64, c_int64),
    "freed": (None, c_char_p, c_uint64),
    "reserved": (None, c_char_p, c_int64),
    "ran_out": (None, c_char_p, c_int64),
    "held": (c_int64, c_char_p),
    "compared": (None, c_char_p, c_int64, c_bool),
    "hook_failed": (None, c_char_p),
    "close_pools": (None,),
    "journal_written": (None,),
    "holding_scope": (c_int64,),
    "scope_peak": (c_int64,),
    "hand_over": (None, c_uint64, c_int64),
    "suspects": (c_int64, c_int64, c_void_p, c_int64),
    "held_by": (None, c_int64, c_int64, c_char_p),
    "without_tuples": (py_object, py_object, py_object),
    "cupy_watch": (None, py_object, py_object, Visit),
    "jax_watch": (None, py_object, Survey),
    "jax_begin_survey": (None,),
    "jax_found": (c_bool, c_uint64),
    "jax_measured": (None, c_uint64, c_int64),
    "jax_placed": (None, c_uint64, c_uint64),
    "jax_end_survey": (None,),
}

_library: ctypes.PyDLL | None = None


def library() -> ctypes.PyDLL | None:
    """None until the program has loaded the driver. Which driver that is, is the program's choice."""
    global _library
    if _library is None:
        try:
            found = ctypes.PyDLL("libcuda.so.1", os.RTLD_NOLOAD)
            for name, (result, *parameters) in _SIGNATURES.items():
                function = getattr(found, f"leakcov_{name}")
                function.restype, function.argtypes = result, parameters
        except (OSError, AttributeError):
            return None
        _library = found
    return _library


@contextmanager
def guarded(pool: bytes) -> Iterator[None]:
    """If a framework's internals are not as expected, its pool is opaque, and the program goes on."""
    try:
        yield
    except Exception:
        if found := library():
            found.leakcov_hook_failed(pool)


def checked_type(kind: type) -> type:
    """The probe replaces functions in a type, at fixed offsets, and relies on the GIL. Fields on both sides of those
    must be where it expects them. A free-threaded Python has them elsewhere."""
    expected = {32: kind.__basicsize__, 256: id(kind.__base__), 344: id(kind.__mro__)}
    if any(c_uint64.from_address(id(kind) + offset).value != value for offset, value in expected.items()):
        raise TypeError("this Python lays types out in another way")
    return kind


def listed_by(lister: Callable[..., list[Any]], *arguments: object) -> list[Any]:
    """What `gc.get_objects` or `gc.get_referrers` gives, less the tuples. To hold one could break another thread."""
    assert _library is not None
    return [each for each in _library.leakcov_without_tuples(lister, arguments) if each is not None]


class Suspect(NamedTuple):
    site: int
    is_young: bool
    """It may be part of a working set that shares its line with the pile."""


def suspects(probe: ctypes.PyDLL, scope: int = 0) -> dict[int, Suspect]:
    """Each live tensor that the scope holds, or that may be part of a pile, by its key."""
    count = probe.leakcov_suspects(scope, None, 0)
    table = (c_int64 * (3 * count))()
    words = table[: 3 * min(probe.leakcov_suspects(scope, table, count), count)]
    return dict(zip(words[0::3], map(Suspect, words[1::3], words[2::3])))


def note_holders(probe: ctypes.PyDLL, holders: Mapping[int, Mapping[str, object]], scope: int = 0) -> None:
    for site, holder in holders.items():
        probe.leakcov_held_by(scope, site, json.dumps(holder, ensure_ascii=False).encode(errors="replace"))
