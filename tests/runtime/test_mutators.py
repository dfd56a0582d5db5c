"""The mutators stay inside their buffers and limits, and repeat themselves for a seed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzcore.engine import mutate
from fuzzcore.engine.kernels import random_state
from fuzzcore.engine.layout import TEXT

MARGIN, COUNT = 256, 200
INPUTS = st.binary(max_size=300) | st.text("0123456789 ,-x", max_size=60).map(str.encode)
# Where, how many bytes it replaces, and by what. It may have been found in a longer input.
PATCHES = st.lists(st.tuples(st.integers(-1, 320), st.integers(0, TEXT), st.binary(min_size=1, max_size=TEXT)))
WORDS = st.lists(st.binary(min_size=1, max_size=40), max_size=4)
EVERY_OPERATION = np.array(sorted(mutate.WEIGHTS))
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def mutants(parent, donor=b"", patches=(), words=(), longest=400, seed=0, poison=0, room=1 << 17, **options):
    """Every array lies between margins of `poison`, which also fills the memory that is to be written."""
    options = {"operations": EVERY_OPERATION, "resizing_share": 256, "first_patch": -1, "count": COUNT} | options
    padded = []

    def array(data):
        padded.append(np.frombuffer(bytearray([poison] * MARGIN) + data + bytes([poison] * MARGIN), np.uint8))
        return padded[-1][MARGIN:-MARGIN]

    out, offsets, sizes = array(bytes([poison]) * room), np.zeros(COUNT, np.uint32), np.zeros(COUNT, np.uint32)
    material = {
        "parent": array(parent),
        "donor": array(donor),
        "places": np.array([(at, old, len(new), 0) for at, old, new in patches], np.int32).reshape(-1, 4),
        "contents": array(b"".join(new.ljust(TEXT, bytes([poison])) for *_, new in patches)).reshape(-1, TEXT),
        "starts": np.cumsum([0, *map(len, words)], dtype=np.int64),
        "letters": array(b"".join(words)),
    }
    count = mutate.write_batch(out, offsets, sizes, longest=longest, random=random_state(seed), **options, **material)
    assert all((whole[:MARGIN] == poison).all() and (whole[-MARGIN:] == poison).all() for whole in padded)
    assert (material["parent"].tobytes(), material["donor"].tobytes()) == (parent, donor)
    assert (offsets[1:count] >= (offsets + sizes)[: max(count - 1, 0)]).all()
    return [out[offset : offset + size].tobytes() for offset, size in zip(offsets[:count], sizes, strict=False)]


@seeded
@given(INPUTS, INPUTS, PATCHES, WORDS, st.integers(0, 600), st.integers(0, 2**64 - 1), st.sampled_from([700, 1 << 17]))
def test_mutants_are_within_the_limit_and_depend_on_nothing_but_their_material_and_seed(
    parent, donor, patches, words, longest, seed, room
):
    first, second = (mutants(parent, donor, patches, words, longest, seed, poison, room) for poison in (0x35, 0xCA))
    assert first == second
    assert 0 < len(first) <= COUNT
    assert max(map(len, first)) <= max(longest, len(parent))


@seeded
@given(INPUTS, PATCHES.filter(lambda patches: 0 < len(patches) <= COUNT))
def test_patches_are_applied_one_by_one(parent, patches):
    places = [len(parent) if at < 0 else at for at, _, _ in patches]
    expected = [parent[:at] + new + parent[at + old :] for at, (_, old, new) in zip(places, patches, strict=True)]
    assert mutants(parent, patches=patches, first_patch=0, count=len(patches)) == expected


@pytest.mark.parametrize("operation", EVERY_OPERATION)
def test_each_operation_makes_many_different_mutants(operation):
    found = mutants(
        b"width=640 height=480 depth=24", bytes(range(99)), [(6, 3, b"12")], [b"key"], operations=operation[None]
    )
    assert len(set(found)) > 10


def test_inputs_grow_shrink_splice_and_take_up_words():
    parent, donor = bytes(range(100, 140)), b"DONATED" * 9
    found = mutants(parent, donor, words=[b"keyword"])
    assert min(map(len, found)) < len(parent) < max(map(len, found))
    assert all(any(piece in mutant for mutant in found) for piece in (b"DONATED", b"keyword"))
    assert mutants(parent, donor, seed=1) != mutants(parent, donor, seed=2)


def test_without_splicing_nothing_comes_from_the_donor():
    operations = mutate.operation_table(splice=False, text=False)
    assert mutants(b"parent", b"one donor", operations=operations) == mutants(
        b"parent", b"other", operations=operations
    )
