"""Operand substitution: where a traced run compared bytes of its input with a value, write that value there."""

from typing import NamedTuple

import numpy as np

from fuzzcore.engine.executor import Array
from fuzzcore.engine.kernels import (
    below,
    copy,
    helper,
    is_digit,
    kernel,
    signed,
    write_decimal,
    write_integer,
    write_utf8,
)
from fuzzcore.engine.layout import TEXT, Logged

MAX_PATCHES = 2048
# The columns of `Patches.places`. A patch replaces OLD bytes at AT by NEW ones. With an AT of -1 it is only a word.
AT, OLD, NEW, BIG_ENDIAN = range(4)
# How many places of the input are tried for a comparison that blocks the way, and for any other.
URGENT_PLACES = 8
ROUTINE_PLACES = 2
# How far to look for a value's places. The search starts where the parser last was, so the right one comes early.
SEARCHED = 256
LAST_CHARACTER = 0x110000
SEEN = 4 * MAX_PATCHES
INTEGERS, TEXTS, SWITCH, LIMIT = int(Logged.INTEGERS), int(Logged.TEXTS), int(Logged.SWITCH), int(Logged.LIMIT)


class Comparisons(NamedTuple):
    """What is known of each comparison before any run. Its constants are `constants[starts[n] : starts[n + 1]]`."""

    is_order: Array
    starts: Array
    constants: Array


class Patches(NamedTuple):
    """The first `urgent` of them aim at comparisons that have only gone one way."""

    places: Array
    contents: Array
    urgent: int


class _Search(NamedTuple):
    data: Array
    # The positions of each byte value in the input, in order: `positions[firsts[b] : firsts[b + 1]]`.
    positions: Array
    firsts: Array
    places: Array
    contents: Array
    seen: Array
    # The number of patches, and where the parser last was.
    cursor: Array
    have: Array
    want: Array


NO_PATCHES = Patches(np.zeros((0, 4), np.int32), np.zeros((0, TEXT), np.uint8), 0)


def find_patches(data: Array, log: Array, known: Comparisons, blocked: Array, random: Array) -> Patches:
    firsts = np.zeros(257, np.int64)
    np.cumsum(np.bincount(data, minlength=256), out=firsts[1:])
    search = _Search(
        data,
        np.argsort(data, kind="stable"),
        firsts,
        np.empty((MAX_PATCHES, 4), np.int32),
        np.empty((MAX_PATCHES, TEXT), np.uint8),
        np.zeros(SEEN, np.int64),
        np.zeros(2, np.int64),
        np.empty(TEXT, np.uint8),
        np.empty(TEXT, np.uint8),
    )
    urgent = _search_log(*search, log, *known, blocked, np.zeros(len(blocked) + 1, np.int64), random)
    count = int(search.cursor[0])
    return Patches(search.places[:count].copy(), search.contents[:count].copy(), urgent)


@kernel
def _search_log(
    data: Array,
    positions: Array,
    firsts: Array,
    places: Array,
    contents: Array,
    seen: Array,
    cursor: Array,
    have: Array,
    want: Array,
    log: Array,
    is_order: Array,
    starts: Array,
    constants: Array,
    blocked: Array,
    turns: Array,
    random: Array,
) -> int:
    """Two passes over the log, the urgent comparisons first. The log comes from the target, so indexes are checked."""
    search = _Search(data, positions, firsts, places, contents, seen, cursor, have, want)
    urgent = 0
    for urgent_pass in range(1, -1, -1):
        urgent = cursor[0]
        cursor[1] = 0
        # Where patches will run out, a random share of the comparisons gets them, not just the earliest.
        sparseness = 1 + len(log) * (1 if urgent_pass else 4) // MAX_PATCHES
        for entry in log:
            kind, probe = entry.kind, signed(entry.probe)
            if kind > LIMIT or (kind != LIMIT and probe >= len(blocked)):
                continue
            mine = (kind == LIMIT or blocked[probe]) == urgent_pass and below(random, sparseness) == 0
            # A comparison of the other pass is still looked up, to follow the parser through the input.
            most = (URGENT_PLACES if urgent_pass else ROUTINE_PLACES) if mine else 0
            # One in a loop has many operands, and gets ever fewer places for each.
            turn = len(blocked) if kind == LIMIT else probe
            most = (most + turns[turn] // 2) // (1 + turns[turn] // 2)
            turns[turn] += mine
            left, right, width = signed(entry.left), signed(entry.right), min(signed(entry.width), 8)
            if kind == TEXTS:
                for side in range(2):
                    sizes = (left & 0x3F, right & 0x3F) if side == 0 else (right & 0x3F, left & 0x3F)
                    _texts(
                        search, entry.texts[side], min(sizes[0], TEXT), entry.texts[1 - side], min(sizes[1], TEXT), most
                    )
                continue
            first, last = (0, 0) if kind == LIMIT else (starts[probe], starts[probe + 1])
            spread = 1 if kind == LIMIT or is_order[probe] else 0
            if kind == SWITCH:
                for case in range(first, last if mine else first + 1):
                    _integers(search, left, constants[case], width, 0, min(most, 1 + 32 // (last - first)))
                continue
            for side in range(1 if kind == LIMIT else 2):
                value, wanted = (left, right) if side == 0 else (right, left)
                if first == last or constants[first] == wanted:
                    _integers(search, value, wanted + (1 if value == wanted and not spread else 0), width, spread, most)
    return urgent


@helper
def _fits(value: int, width: int, compared: int) -> bool:
    """Whether extending `width` bytes to the comparison's width, with zeros or with their sign, can give the value."""
    if width >= compared:
        return True
    unused = 64 - 8 * compared
    return ((value << unused) >> unused) >> (8 * width - 1) in (0, 1, -1)


@helper
def _integers(search: _Search, value: int, wanted: int, compared: int, spread: int, most: int) -> None:
    """Wider fields are tried first, because they match by chance less often."""
    left = max(most, 1)
    for form in range(9):
        width, big_endian = (8, 8, 4, 4, 3, 3, 2, 2, 1)[form], form & 1
        if left > 0 and width <= compared and _fits(value, width, compared) and _fits(wanted, width, compared):
            write_integer(search.have, 0, value, width, big_endian)
            found = 0
            for near in range(-spread, spread + 1):
                write_integer(search.want, 0, wanted + near, width, big_endian)
                found = _replace(search, width, width, big_endian, min(left, most), False)
            left -= found
            # A parser that has run off the end of its input often reads zeros.
            if value == 0 and most > ROUTINE_PLACES and width <= 4:
                _add(search, len(search.data), 0, width, big_endian)
    for near in range(-spread, spread + 1 if most > ROUTINE_PLACES else -spread):
        if 0 < value < LAST_CHARACTER and 0x80 <= wanted + near < LAST_CHARACTER and compared >= 4:
            _replace(search, write_utf8(search.have, 0, value), write_utf8(search.want, 0, wanted + near), 0, 2, False)
    unused = 64 - 8 * compared
    size = write_decimal(search.have, 0, (value << unused) >> unused)
    for near in range(-spread, spread + 1 if most else -spread):
        _replace(search, size, write_decimal(search.want, 0, ((wanted + near) << unused) >> unused), 0, most, True)


@helper
def _texts(search: _Search, text: Array, size: int, wanted: Array, wanted_size: int, most: int) -> None:
    copy(search.have, 0, text, 0, size)
    copy(search.want, 0, wanted, 0, wanted_size)
    found = _replace(search, size, wanted_size, 0, most, False) if size else 0
    # The input may have ended, or the parser have cut the text, before the length that was compared.
    for shorter in range(min(size, 9) - 1, 0, -1):
        if not found and most:
            found = _replace(search, shorter, wanted_size, 0, most, False) if shorter in (8, 4, 2) else 0
    if most and wanted_size:
        _add(search, -1, 0, wanted_size, 0)


@helper
def _replace(search: _Search, size: int, new_size: int, big_endian: int, most: int, is_number: bool) -> int:
    """Patch up to `most` places of `have` with `want`, from where the parser last was. Returns how many there are."""
    data, firsts, have = search.data, search.firsts, search.have
    anchor = 0
    for i in range(size):
        if firsts[have[i] + 1] - firsts[have[i]] < firsts[have[anchor] + 1] - firsts[have[anchor]]:
            anchor = i
    first, count = firsts[have[anchor]], firsts[have[anchor] + 1] - firsts[have[anchor]]
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if search.positions[first + middle] < search.cursor[1] - 4 else (low, middle)
    found, only = 0, 0
    for step in range(min(count, SEARCHED)):
        at = search.positions[first + (low + step if low + step < count else low + step - count)] - anchor
        same = 0
        while at >= 0 and same < size and at + same < len(data) and data[at + same] == have[same]:
            same += 1
        if same < size or (is_number and _inside_number(data, at, size)):
            continue
        found, only = found + 1, at
        if found <= most:
            _add(search, at, size, new_size, big_endian)
        elif found > 1:
            break
    if found == 1 and count <= SEARCHED and (size > 1 or len(data) < SEARCHED):
        search.cursor[1] = only
    return found


@helper
def _inside_number(data: Array, at: int, size: int) -> bool:
    return (at > 0 and is_digit(data[at - 1])) or (at + size < len(data) and is_digit(data[at + size]))


@helper
def _add(search: _Search, at: int, size: int, new_size: int, big_endian: int) -> None:
    """Skips a patch with the same effect as an earlier one, or with none."""
    effect = 0 if size == new_size else at * 4099 + size + 64
    for i in range(new_size):
        if size != new_size or search.want[i] != search.data[at + i]:
            effect = (effect * 1000003 + (at + i + 2) * 256 + search.want[i]) & 0xFFFFFFFFFFFF
    count, bucket = search.cursor[0], (effect * 40503 >> 8) & (SEEN - 1)
    if effect == 0 or count == MAX_PATCHES or search.seen[bucket] == effect:
        return
    search.seen[bucket] = effect
    place = search.places[count]
    place[AT], place[OLD], place[NEW], place[BIG_ENDIAN] = at, size, new_size, big_endian
    copy(search.contents[count], 0, search.want, 0, new_size)
    search.cursor[0] += 1
