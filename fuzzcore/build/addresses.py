"""Where a statement's machine code lies in a built program, by its DWARF line table."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

from elftools.elf.elffile import ELFFile

from analyzers.target import Place


def code_of(places: Collection[Place], binaries: Sequence[str]) -> dict[Place, list[tuple[int, int]]]:
    """For each place, the start and end offset of each stretch of its code."""
    found: dict[Place, list[tuple[int, int]]] = {place: [] for place in places}
    by_line = defaultdict(list)
    for place in places:
        for span in place.spans:
            for line in range(span.line, span.end_line + 1):
                by_line[span.file, line].append((place, span))
    for binary in binaries if places else ():
        for file, row, end in _rows(binary, {file for file, _ in by_line}):
            for place, span in by_line.get((file, row.line), ()):
                if (span.line, span.column) <= (row.line, row.column) <= (span.end_line, span.end_column):
                    found[place].append((row.address, end))
    return found


def _rows(binary: str, files: Collection[str]) -> Iterator[tuple[str, Any, int]]:
    """Each row of the tables that mention one of `files`, with its file and the address where it ends."""
    with open(binary, "rb") as stream:
        dwarf = ELFFile(stream).get_dwarf_info()
        for unit in dwarf.iter_CUs():
            table = dwarf.line_program_for_CU(unit)
            paths = _paths(unit, table) if table else []
            if not any(path in files for path in paths):
                continue
            for row, following in pairwise(entry.state for entry in table.get_entries() if entry.state):
                if not row.end_sequence:
                    yield paths[row.file], row, following.address


def _paths(unit: Any, table: Any) -> list[str]:
    """DWARF 5 counts files and folders from 0, the unit's own. Earlier versions leave those out."""
    top = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    base = top.value if top else b""
    modern = table.header.version >= 5
    folders = [*([] if modern else [base]), *table.header.include_directory]
    paths = [os.path.join(base, folders[entry.dir_index], entry.name) for entry in table.header.file_entry]
    return [*([] if modern else [""]), *(os.path.realpath(path).decode(errors="replace") for path in paths)]
