"""Reading typed, versioned files, and writing files whole or not at all."""

import json
import os
import re
import shutil
import tomllib
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from ..model.errors import InputError
from ..model.units import MIB, size

T = TypeVar("T")

MAX_JSON_BYTES = 256 * MIB
MAX_TOML_BYTES = 8 * MIB


class NewerFormatError(InputError):
    """A later leakcov wrote this file."""


class _Versioned(msgspec.Struct):
    format: int


def printable(text: str) -> str:
    """Spell out the bytes of a file name that are not UTF-8, which JSON cannot hold."""
    return os.fsencode(text).decode(errors="backslashreplace")


def as_it_was(text: str) -> str:
    """The file name that `printable` gave this text for."""
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda escape: os.fsdecode(bytes.fromhex(escape[1])), text)


def _read(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            length = os.fstat(file.fileno()).st_size
            data = b"" if length > limit else file.read(length or limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if max(length, len(data)) > limit:
        raise InputError(f"{path}: larger than the limit of {size(limit)}")
    return data


def _check_format(path: Path, number: object, kind: type, older: Mapping[int, object]) -> None:
    """Each kind of file has its own number, which its type holds as FORMAT."""
    newest = vars(kind)["FORMAT"]
    if isinstance(number, int) and number > newest:
        raise NewerFormatError(f"{path}: format {number} is newer than this leakcov reads ({newest}); upgrade leakcov")
    if number not in (newest, *older):
        raise InputError(f"{path}: `format` is {number!r}; it should be a plain number, such as {newest}")


@contextmanager
def _json_of(path: Path) -> Iterator[bytes]:
    """Give the file as UTF-8, and name it in any error from decoding it."""
    data = _read(path, MAX_JSON_BYTES)
    try:
        yield data.decode(json.detect_encoding(data)).encode()
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error


def read_any_format(path: Path, kind: type[T]) -> T:
    """For the few keys that every format of a file has."""
    with _json_of(path) as data:
        return msgspec.json.decode(data, type=kind)


def read_json(path: Path, kind: type[T], migrations: Mapping[int, Callable[[bytes], T]] | None = None) -> T:
    """`migrations` has a reader for each of the kind's older formats."""
    older = migrations or {}
    with _json_of(path) as data:
        number = msgspec.json.decode(data, type=_Versioned).format
        _check_format(path, number, kind, older)
        return older[number](data) if number in older else msgspec.json.decode(data, type=kind)


def _parse_toml(text: str) -> dict[str, object]:
    """An error quotes its line, which shows up what an editor hides, such as a no-break space."""
    lines = text.split("\n")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        raise ValueError(f"{error}: {lines[int(place[1]) - 1][:120]!r}" if place else str(error)) from error


def read_text(path: Path) -> str:
    """Of a file that people edit, with plain line endings."""
    data = _read(path, MAX_TOML_BYTES)
    try:
        return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 or UTF-16 text ({error})") from error


def read_toml(path: Path, kind: type[T]) -> T:
    try:
        table = _parse_toml(read_text(path))
        _check_format(path, table.get("format", 1), kind, {})
        return msgspec.convert(table, kind)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a file to fill, which takes the path's place only if that succeeds. A link and a file's mode are kept."""
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        if path.is_file():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def as_bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def write_whole(path: Path, data: bytes | str) -> None:
    try:
        with replacing(path) as partial:
            partial.write_bytes(data if isinstance(data, bytes) else as_bytes(data))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def copy_whole(source: Path, target: Path) -> None:
    with replacing(target) as partial:
        shutil.copy(source, partial)


def _printable_tree(value: object) -> object:
    if isinstance(value, dict):
        return {_printable_tree(key): _printable_tree(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_printable_tree(item) for item in value]
    return printable(value) if isinstance(value, str) else value


def write_json(path: Path, value: object) -> None:
    try:
        data = msgspec.json.encode(value)
    except UnicodeError:
        data = msgspec.json.encode(_printable_tree(msgspec.to_builtins(value)))
    write_whole(path, data + b"\n")
