"""Updates a baseline or a file of suppressions. People edit these, so all that has not changed stays as written."""

from collections.abc import Callable, Hashable, MutableSequence
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from ..model.waivers import Baseline, Known, Rule, Scope, Suppressions
from .files import read_text, write_whole

_KEYS: dict[str, Callable[[Any], Hashable]] = {
    "scope": lambda table: msgspec.convert(table, Scope).key,
    "known": lambda table: msgspec.convert(table, Known),
    "rule": lambda table: msgspec.convert(table, Rule),
}
"""For each list of tables, what tells its tables apart."""


def _is_inline(written: object) -> bool:
    return isinstance(written, tomlkit.items.Array | tomlkit.items.InlineTable)


def _new_item(value: Any, inline: bool) -> Any:
    """A known miss takes one line, and a long list one line for each of its entries."""
    if isinstance(value, dict):
        table = tomlkit.inline_table() if inline else tomlkit.table()
        for name, each in value.items():
            table[name] = _new_item(each, inline or name == "known")
        return table
    if not isinstance(value, list):
        return value
    has_tables = any(isinstance(each, dict) for each in value)
    items = tomlkit.aot() if has_tables and not inline else tomlkit.array().multiline(has_tables or len(value) > 4)
    items.extend(_new_item(each, inline) for each in value)
    return items


def _update_list(written: MutableSequence[Any], wanted: list[Any], key: Callable[[Any], Hashable]) -> None:
    missing = {key(entry): entry for entry in wanted}
    for at in reversed(range(len(written))):
        entry = missing.pop(key(written[at].unwrap()), None)
        if entry is None:
            del written[at]
        elif isinstance(entry, dict):
            _update_table(written[at], entry)
    for entry in missing.values():
        written.append(_new_item(entry, _is_inline(written)))


def _update_table(written: Any, wanted: dict[str, Any]) -> None:
    for name in ("blind", "known", "but", "later_cases"):  # the defaults are not in `wanted`
        if name not in wanted and written.get(name):
            del written[name]
    for name, value in wanted.items():
        if isinstance(value, list) and written.get(name):
            _update_list(written[name], value, _KEYS.get(name, lambda entry: entry))
        elif value != [] and written.get(name) != value:
            written[name] = _new_item(value, _is_inline(written) or name == "known")


def write_waivers(path: Path, waivers: Baseline | Suppressions, comment: str) -> None:
    """`comment` heads a new file."""
    wanted = msgspec.json.decode(msgspec.json.encode(waivers))
    new_file = f"# {comment}\nformat = {wanted.pop('format')}\n"
    text = read_text(path) if path.exists() else new_file
    document = tomlkit.parse(text.removesuffix("\n") + "\n")  # or else tomlkit would add to an unfinished last line
    _update_table(document, wanted)
    write_whole(path, document.as_string())
