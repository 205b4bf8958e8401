"""Mends a fault of addr2line's. Where a DWARF 5 line table sets no file, it names file 0, and the standard says file 1.

File 0 is the one that was compiled, which under nvcc is a temporary. So an inline method, or a function in a header,
gets the right line of the wrong file.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from os import fsdecode
from pathlib import Path
from posixpath import basename, join
from typing import Any

from elftools.elf.elffile import ELFFile


def _file(table: Any, number: int) -> str:
    entry, folders = table["file_entry"][number], table["include_directory"]
    return fsdecode(join(folders[0], folders[entry.dir_index], entry.name))


def _in_first_file(table: Any, addresses: Sequence[int]) -> Iterator[int]:
    rows = (entry.state for entry in table.get_entries() if entry.state)
    for row, after in pairwise(rows):
        if row.file == 1 and not row.end_sequence:
            yield from (address for address in addresses if row.address <= address < after.address)


def _corrections(dwarf: Any, files: Mapping[int, str]) -> Iterator[tuple[int, str]]:
    units: dict[int | None, list[int]] = defaultdict(list)
    ranges = dwarf.get_aranges()
    for address in files if ranges else ():
        units[ranges.cu_offset_at_addr(address)].append(address)
    for offset, addresses in units.items():
        table = None if offset is None else dwarf.line_program_for_CU(dwarf.get_CU_at(offset))
        if table is None or table["version"] < 5 or len(table["file_entry"]) < 2:
            continue
        compiled, first = _file(table, 0), _file(table, 1)
        doubtful = [address for address in addresses if basename(files[address]) == basename(compiled)]
        if doubtful and first != compiled:
            # Reading the rows is slow, and nvcc's temporary has no code of its own.
            wrong = doubtful if "/tmpxft_" in compiled else _in_first_file(table, doubtful)
            yield from ((address, first) for address in wrong)


def right_files(module: str, files: Mapping[int, str]) -> dict[int, str]:
    """`files` are what addr2line said of each address. Returns those that were wrong, put right.

    A file that the library cannot read keeps addr2line's answers.
    """
    with suppress(Exception), Path(module).open("rb") as stream:
        return dict(_corrections(ELFFile(stream).get_dwarf_info(relocate_dwarf_sections=False), files))
    return {}
