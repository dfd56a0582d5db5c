"""Any sequence of allocations gets separate, aligned blocks, whose bounds are known from any pointer into them."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzcore.engine.layout import Outcome
from tests.method.lab import HEADERS, LIMITS, bug
from tests.runtime.support import checked_lab

SOURCE = f"""{HEADERS}#include <malloc.h>
enum {{ MALLOC, CALLOC, REALLOC, ALIGNED, CHURN, READ, HUGE }};
struct step {{ long kind, slot, size, other; }};
unsigned char *blocks[4];
long sizes[4];
volatile long sink;
/* Looks at both ends, and at enough in between to notice any overlap. */
#define EACH(i, size) for (long i = 0; i < size; i += i < 64 || size - i < 600 ? 1 : 509)
void holds(unsigned char *block, long size, int byte) {{ EACH(i, size) assert(block[i] == byte); }}
void read_at(unsigned char *inside, long index) {{ sink = inside[index]; }}  //@read
void place(uintptr_t address) {{ sink = address; }}  //@place
int LLVMFuzzerTestOneInput(const struct step *step, size_t size) {{
  for (const struct step *end = step + size / sizeof *step; step < end; step++) {{
    unsigned char *block, *old = blocks[step->slot];
    long size = step->size, kept = size < sizes[step->slot] ? size : sizes[step->slot];
    switch (step->kind) {{
    case READ: read_at(old + size, step->other); continue;
    case HUGE: assert(!malloc(size) && !calloc(size, 2) && !realloc(old, size)); continue;
    case CHURN: for (int i = 0; i < 6; i++) free(memset(malloc(size), 0xee, size)); continue;
    case MALLOC: free(old), block = malloc(size); break;
    case CALLOC: free(old), holds(block = calloc(1, size), size, 0); break;
    case ALIGNED: free(old), block = memalign(step->other, size), assert((uintptr_t)block % step->other == 0); break;
    case REALLOC: block = realloc(old, size), assert(!kept || (block[0] == step->slot + 1 && block != old)); break;
    }}
    assert((uintptr_t)block % 16 == 0 && malloc_usable_size(block) == size);
    place((uintptr_t)block);
    blocks[step->slot] = block, sizes[step->slot] = size;
    EACH(i, size) block[i] = step->slot + 1;
    for (int slot = 0; slot < 4; slot++) holds(blocks[slot], sizes[slot], slot + 1);
  }}
  return 0;
}}
"""
MALLOC, CALLOC, REALLOC, ALIGNED, CHURN, READ, HUGE = range(7)
# Around the edges of the size classes, up to those that are handed back to the kernel.
SIZES = st.builds(lambda power, less: max(2**power - less, 0), st.integers(0, 22), st.integers(-1, 17))
STEPS = st.lists(
    st.tuples(st.integers(MALLOC, CHURN), st.integers(0, 3), SIZES, st.integers(0, 16).map(lambda power: 2**power)),
    max_size=12,
)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    bugs = {"read": bug("out-of-bounds", "read"), "place": bug("uninitialized", "place")}
    with checked_lab(tmp_path_factory.mktemp("arena"), {"a.c": SOURCE}, bugs).session() as session:
        yield session


def encode(steps):
    return b"".join(struct.pack("4q", *step) for step in steps)


@seeded
@given(STEPS, STEPS)
def test_blocks_keep_their_contents_and_lie_where_they_would_after_any_other_run(session, steps, other):
    session.aim_at("place")
    results = session.run(encode(steps), encode(other), encode(steps), unpruned=True)
    assert results.outcome.tolist() == [Outcome.DONE] * 3
    assert results.witness[0] == results.witness[2]


@seeded
@given(STEPS, SIZES, st.floats(0, 1))
def test_a_block_is_found_from_any_pointer_into_it_or_just_past_it(session, steps, size, share):
    session.aim_at("read")
    inside = round(size * share)
    offsets = [-1, 0, size - 1, size]
    inputs = [encode([*steps, (MALLOC, 0, size, 0), (READ, 0, inside, offset - inside)]) for offset in offsets]
    assert session.run(*inputs).tripped.tolist() == [not 0 <= offset < size for offset in offsets]


@pytest.mark.parametrize("size", [LIMITS.memory + 1, 2**32, 2**63 - 1, -1])
def test_an_allocation_past_the_cap_returns_null_and_is_noted(session, size):
    session.aim_at(None)
    (result,) = session.run(encode([(MALLOC, 0, 8, 0), (HUGE, 0, size, 0), (MALLOC, 1, 8, 0)]))
    assert (result.outcome, result.refused >= LIMITS.memory >> 20) == (Outcome.DONE, True)
