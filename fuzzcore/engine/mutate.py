"""The mutators. They write a whole batch of inputs straight into shared memory."""

from typing import NamedTuple

import numpy as np

from fuzzcore.engine.executor import Array
from fuzzcore.engine.kernels import (
    below,
    bit_length,
    copy,
    helper,
    is_digit,
    kernel,
    read_integer,
    signed,
    write_decimal,
    write_integer,
    write_utf8,
)
from fuzzcore.engine.operands import AT, BIG_ENDIAN, NEW, OLD

# Those before RESIZING leave every other byte where it is, which formats with offsets and lengths need.
(
    FLIP_BIT,
    RANDOM_BYTE,
    NUDGE,
    EDGE_VALUE,
    FIELD,
    PATCH,
    CHARACTER,
    WORD,
    COPY_BLOCK,
    FILL_BLOCK,
    DONATE_BLOCK,
    DELETE,
    TRUNCATE,
    NUMBER,
    INSERT_CHARACTER,
    INSERT_WORD,
    INSERT_FILL,
    INSERT_COPY,
    REPEAT,
    INSERT_DONATED,
    CROSS_OVER,
) = range(21)
RESIZING = DELETE
# How often each is drawn, for a binary parent and for one that is text.
WEIGHTS = {
    FLIP_BIT: (6, 3),
    RANDOM_BYTE: (6, 2),
    NUDGE: (6, 1),
    EDGE_VALUE: (8, 1),
    FIELD: (8, 1),
    PATCH: (8, 8),
    CHARACTER: (1, 8),
    WORD: (3, 3),
    COPY_BLOCK: (2, 2),
    FILL_BLOCK: (2, 1),
    DONATE_BLOCK: (2, 1),
    DELETE: (10, 10),
    TRUNCATE: (3, 1),
    NUMBER: (3, 8),
    INSERT_CHARACTER: (1, 8),
    INSERT_WORD: (8, 10),
    INSERT_FILL: (6, 1),
    INSERT_COPY: (8, 8),
    REPEAT: (3, 3),
    INSERT_DONATED: (8, 8),
    CROSS_OVER: (4, 2),
}
# How many changes a mutant gets. Most get few, since each further one may undo what made the parent worth keeping.
CHANGES = np.repeat([1, 2, 3, 4, 8, 16], [11, 9, 4, 4, 3, 1])
SPLICING = (DONATE_BLOCK, INSERT_DONATED, CROSS_OVER)
# What is written between two inputs at most: a number's digits, before the input's size is known to allow them.
SLACK = 32


class Material(NamedTuple):
    """What one batch is made from."""

    parent: Array
    donor: Array
    # The parent's patches.
    places: Array
    contents: Array
    # The dictionary: word n is `letters[starts[n] : starts[n + 1]]`.
    starts: Array
    letters: Array


def operation_table(splice: bool, text: bool) -> Array:
    """Each operation as often as its weight, in order."""
    allowed = [operation for operation in WEIGHTS if splice or operation not in SPLICING]
    return np.repeat(allowed, [WEIGHTS[operation][text] for operation in allowed]).astype(np.int64)


@kernel
def write_batch(
    out: Array,
    offsets: Array,
    sizes: Array,
    count: int,
    first_patch: int,
    longest: int,
    operations: Array,
    resizing_share: int,
    random: Array,
    parent: Array,
    donor: Array,
    places: Array,
    contents: Array,
    starts: Array,
    letters: Array,
) -> int:
    """Write up to `count` mutants of at most `longest` bytes, and return how many fitted.

    With a `first_patch` of 0 or more each is the parent with one patch, in order. Otherwise each has a few random
    changes, and `resizing_share` of 256 may change its size.
    """
    material = Material(parent, donor, places, contents, starts, letters)
    in_place = len(operations)
    while in_place and operations[in_place - 1] >= RESIZING:
        in_place -= 1
    longest, offset = max(longest, len(parent)), 0
    for index in range(count):
        if offset + longest + SLACK > len(out):
            return index
        data, size = out[offset : offset + longest + SLACK], len(parent)
        copy(data, 0, parent, 0, size)
        if first_patch >= 0:
            size = _patch(data, size, material, first_patch + index, places[first_patch + index, AT])
        else:
            choices = len(operations) if below(random, 256) < resizing_share or size < 4 else in_place
            at = -1
            for _ in range(CHANGES[below(random, len(CHANGES))]):
                # Fields that belong together lie together.
                at = at + below(random, 8) if at >= 0 and below(random, 4) == 0 else _position(size, material, random)
                size = _change(data, size, operations[below(random, choices)], min(at, size), material, random)
        offsets[index], sizes[index] = offset, size
        offset += size
    return count


@helper
def _scaled(random: Array, most: int) -> int:
    """From 1 to `most`, with each power of two about as likely as the next."""
    return 1 + below(random, max(1, min(most, 2 << below(random, bit_length(most)))))


@helper
def _position(size: int, material: Material, random: Array) -> int:
    """Anywhere, or where the program was seen to compare a value, or near the start, where headers are."""
    way = below(random, 8)
    if way < 3 and len(material.places):
        at = material.places[below(random, len(material.places)), AT]
        if at >= 0:
            return min(at + (below(random, 8) if way == 0 else 0), size)
    return _scaled(random, size + 1) - 1 if way == 3 else below(random, size + 1)


@helper
def _edge_value(random: Array, width: int, size: int) -> int:
    """A small number, a power of two give or take a little, or about the input's size; sometimes negated."""
    way = below(random, 8)
    if way < 2:
        return below(random, 4) if way else below(random, 66)
    if way == 2:
        return (0, -1, 1 << (8 * width - 1), (1 << (8 * width - 1)) - 1)[below(random, 4)]
    if way == 3:
        return (1 << (8 * width - below(random, 4))) - 1 - below(random, 16) if width < 8 else -below(random, 16)
    value = (
        size - below(random, 32) if way == 4 and width > 1 else (1 << below(random, 8 * width)) + below(random, 3) - 1
    )
    return -value if below(random, 8) == 0 else value


@helper
def _make_room(data: Array, size: int, at: int, old: int, new: int) -> int:
    """Turn `old` bytes at `at` into `new` unwritten ones. Returns the size, or -1 if that would be too long."""
    if size - old + new > len(data) - SLACK:
        return -1
    if new != old:
        copy(data, at + new, data, at + old, size - at - old)
    return size - old + new


@helper
def _put(data: Array, size: int, at: int, old: int, source: Array, start: int, new: int) -> int:
    resized = _make_room(data, size, at, min(old, size - at), new)
    if resized < 0:
        return size
    copy(data, at, source, start, new)
    return resized


@helper
def _patch(data: Array, size: int, material: Material, patch: int, at: int) -> int:
    place = material.places[patch]
    return _put(data, size, size if at < 0 or at > size else at, place[OLD], material.contents[patch], 0, place[NEW])


@helper
def _change(data: Array, size: int, operation: int, at: int, material: Material, random: Array) -> int:
    if operation <= FIELD:
        if size:
            _change_value(data, size, operation, min(at, size - 1), material, random)
        return size
    if operation == PATCH and len(material.places):
        patch = below(random, len(material.places))
        own = material.places[patch, AT]
        return _patch(data, size, material, patch, at if own < 0 or below(random, 8) == 0 else own)
    if operation == NUMBER:
        return _change_number(data, size, at, random)
    if operation in (CHARACTER, INSERT_CHARACTER):
        return _change_character(data, size, at, int(operation == CHARACTER), random)
    if operation in (DELETE, TRUNCATE):
        return _make_room(
            data, size, at, size - at if operation == TRUNCATE else min(_scaled(random, size), size - at), 0
        )
    if operation in (FILL_BLOCK, INSERT_FILL, REPEAT):
        return _repeat(data, size, operation, at, random)
    source, start, length = _piece(operation, at, material, random)
    if operation == CROSS_OVER:
        return _put(data, size, at, size, source, start, len(source) - start)
    if operation < RESIZING:
        return _put(data, size, at, length, source, start, length if operation == WORD else min(length, size - at))
    return _put(data, size, at, _scaled(random, 16) if below(random, 4) == 0 else 0, source, start, length)


@helper
def _piece(operation: int, at: int, material: Material, random: Array) -> tuple[Array, int, int]:
    """A word, or a stretch of the parent or the donor: its array, start and length."""
    if operation in (WORD, INSERT_WORD, PATCH):
        if len(material.places) and (below(random, 2) or len(material.starts) < 2):
            patch = below(random, len(material.places))
            return material.contents[patch], 0, signed(material.places[patch, NEW])
        if len(material.starts) > 1:
            word = below(random, len(material.starts) - 1)
            return material.letters, material.starts[word], material.starts[word + 1] - material.starts[word]
    source = material.donor if operation in (DONATE_BLOCK, INSERT_DONATED, CROSS_OVER) else material.parent
    aligned = operation in (DONATE_BLOCK, CROSS_OVER) and at < len(source) and below(random, 2)
    start = at if aligned else below(random, len(source))
    return source, start, min(_scaled(random, len(source)), len(source) - start)


@helper
def _change_value(data: Array, size: int, operation: int, at: int, material: Material, random: Array) -> None:
    if operation == FLIP_BIT:
        data[at] ^= 1 << below(random, 8)
        return
    if operation == RANDOM_BYTE:
        data[at] = below(random, 256)
        return
    width, big_endian = (1, 1, 1, 2, 2, 4, 4, 4, 4, 8)[below(random, 10)], below(random, 2)
    if operation == FIELD and len(material.places):
        place = material.places[below(random, len(material.places))]
        if 0 <= place[AT] < size and 0 < place[OLD] <= 8:
            at, width, big_endian = place[AT], place[OLD], place[BIG_ENDIAN]
    width = min(width, size - at)
    value = read_integer(data, at, width, big_endian)
    if operation == NUDGE or (operation == FIELD and below(random, 3) == 0):
        step = _scaled(random, 36) if below(random, 4) else 1 << below(random, 8 * width)
        value = value + step if below(random, 2) else value - step
    else:
        value = _edge_value(random, width, size - at)
    write_integer(data, at, value, width, big_endian)


@helper
def _change_character(data: Array, size: int, at: int, old: int, random: Array) -> int:
    """Write a digit, a printable character or one that the input already has; now and then any in UTF-8."""
    spare, way, length = len(data) - SLACK, below(random, 16), 1
    if way == 0:
        length = write_utf8(data, spare, 0x7F + _scaled(random, 0x10FF80))
    elif way < 5:
        data[spare] = ord("0") + below(random, 10)
    else:
        data[spare] = data[below(random, size)] if way < 10 and size else ord(" ") + below(random, 95)
    return _put(data, size, at, old, data, spare, length)


@helper
def _change_number(data: Array, size: int, at: int, random: Array) -> int:
    """Change the next number that is written in digits, or write one."""
    start = at
    while start < min(size, at + 64) and not is_digit(data[start]):
        start += 1
    start = start if start < size and is_digit(data[start]) else at
    while start and is_digit(data[start - 1]):
        start -= 1
    end, value = start, 0
    while end < size and is_digit(data[end]):
        end, value = end + 1, value * 10 + data[end] - ord("0")
    way = below(random, 6)
    if way < 3:
        value = _edge_value(random, 1 << below(random, 4), size)
    else:
        value = (value + _scaled(random, 16), value - _scaled(random, 16), value * 2)[way - 3]
    spare = len(data) - SLACK
    return _put(data, size, start, end - start, data, spare, write_decimal(data, spare, value))


@helper
def _repeat(data: Array, size: int, operation: int, at: int, random: Array) -> int:
    """Fill a block with one byte or with noise, or insert many copies of the few bytes at `at`."""
    room = size - at if operation == FILL_BLOCK else len(data) - SLACK - size
    if room <= 0:
        return size
    period = min(_scaled(random, 64), size - at) if operation == REPEAT else 0
    length = _scaled(random, room if below(random, 4) == 0 or period else min(room, 32))
    length -= length % max(period, 1)
    if operation != FILL_BLOCK:
        size = _make_room(data, size, at + period, 0, length)
    way = below(random, 4)
    byte = (0, 0xFF, below(random, 256), 0)[way]
    if period:
        filled = period
        while filled < period + length:
            copy(data, at + filled, data, at, min(filled, period + length - filled))
            filled *= 2
    elif way == 3 and length <= 64:
        for i in range(at, at + length):
            data[i] = below(random, 256)
    else:
        for i in range(length):
            data[np.uint64(at + i)] = byte
    return size
