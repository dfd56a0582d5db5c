"""After one traced run, some patch of the input passes the comparison that stopped it."""

from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzcore.engine import layout
from fuzzcore.engine.batches import BatchMaker
from fuzzcore.engine.layout import Logged, Task
from fuzzcore.engine.operands import AT, NEW, OLD, find_patches
from tests.method.lab import HEADERS, bug
from tests.runtime.support import checked_lab

BINARY, PROSE = bytes(range(0x41, 0x61)), b"name=value 1234 -56 and some more"
CONDITIONS = {
    **{
        f"{order}{width}": (BINARY, f"{order}(data + 9, {width}) == 0x{'c1d2e3f4a5b69788'[: 2 * width]}")
        for order in ("little", "big")
        for width in (1, 2, 3, 4, 8)
    },
    "signed": (BINARY, "*(const signed char *)(data + 3) == -77"),
    "between": (BINARY, "little(data, 4) < 0x1000 && little(data, 4) > 0xffe"),
    "two_fields": (BINARY, "little(data, 4) == big(data + 20, 4)"),
    "digits": (PROSE, "atoi(text + 11) == 987654"),
    "negative_digits": (PROSE, "atol(text + 16) == -31337"),
    "first_case": (BINARY, "choose(little(data + 4, 4)) == 1"),
    "last_case": (BINARY, "choose(big(data + 4, 4)) == 3"),
    "memcmp": (BINARY, '!memcmp(data + 5, "\\x89PNG\\0\\r\\n", 7)'),
    "strncmp": (PROSE, '!strncmp("secret", text + 5, 6)'),
    "strcmp": (PROSE, '!strcmp(strtok(text, "="), "longer_keyword")'),
    "strcasecmp": (PROSE, '!strcasecmp(strtok(text, "="), "ab")'),
    "strstr": (PROSE, 'strstr(text, "needle")'),
}
SOURCE = (
    f"""{HEADERS}
volatile int sink;
uint64_t little(const uint8_t *at, int width) {{ return width ? at[0] | little(at + 1, width - 1) << 8 : 0; }}
uint64_t big(const uint8_t *at, int width) {{ return width ? at[width - 1] | big(at, width - 1) << 8 : 0; }}
int choose(uint32_t tag) {{
  switch (tag) {{ case 0x11aa22bb: return 1; case 0x33cc44dd: return 2; case 0x55ee66ff: return 3; }}
  return 0;
}}
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {{
  char text[128] = {{0}};
  const uint8_t *data = memcpy(text, input, size % sizeof text);
  switch (atoi(getenv("CASE"))) {{
"""
    + "".join(
        f"case {number}: if ({condition})\n  sink = 1; //@{name}\n  break;\n"
        for number, (name, (_, condition)) in enumerate(CONDITIONS.items())
    )
    + "  }\n  return 0;\n}\n"
)
OPERAND = layout.dtypes(layout.sizes(None))["operand"]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    bugs = {name: bug("any", name) for name in CONDITIONS}
    return checked_lab(tmp_path_factory.mktemp("operands"), {"a.c": SOURCE}, bugs)


@pytest.fixture(scope="module")
def maker(lab):
    with lab.session() as session:
        yield BatchMaker(session.atlas, session.executor, [], 100, Random(0))


def patched(data, log, maker):
    blocked = np.ones(len(maker.comparisons.is_order), bool)
    found = find_patches(np.frombuffer(bytearray(data), np.uint8), log, maker.comparisons, blocked, maker.state)
    for place, content in zip(found.places.tolist(), found.contents, strict=True):
        at = len(data) if place[AT] < 0 else place[AT]
        assert 0 <= at <= at + place[OLD] <= len(data)
        assert 0 <= place[NEW] <= layout.TEXT
        yield data[:at] + content[: place[NEW]].tobytes() + data[at + place[OLD] :]


@pytest.mark.parametrize("name", CONDITIONS)
def test_a_patch_passes_the_comparison(lab, maker, name):
    seed = CONDITIONS[name][0]
    with lab.session(name) as session:
        session.executor.env = {"CASE": str(list(CONDITIONS).index(name))}
        assert not session.run(seed, task=Task.TRACE).arrived.any()
        log = session.shared["operands"][: session.shared["operand_count"]].copy()
        assert session.run(*patched(seed, log, maker)).arrived.any()


@settings(derandomize=True, deadline=None, database=None)
@given(st.data(), st.sampled_from([1, 2, 3, 4, 8]), st.sampled_from(["little", "big"]), st.integers(0, 200))
def test_an_integer_is_found_at_any_place_in_either_order(maker, data, width, order, at):
    have, want = data.draw(st.lists(st.integers(0, 256**width - 1), min_size=2, max_size=2, unique=True))
    field = have.to_bytes(width, order)
    filler = bytes([min(set(range(1, 256)) - set(field))])
    log = np.zeros(1, OPERAND)
    log["left"], log["right"], log["kind"], log["width"] = have, want, Logged.LIMIT, 8
    assert filler * at + want.to_bytes(width, order) + filler in patched(filler * at + field + filler, log, maker)


@pytest.mark.parametrize("seed", range(20))
def test_a_log_that_the_target_scribbled_on_gives_only_patches_inside_the_input(maker, seed):
    random = Random(seed)
    data = bytes(random.choices(b"\0\1\xff19", k=random.choice([0, 1, 50])))
    log = np.frombuffer(bytearray(random.choices(b"\0\0\0\0\0\0\1\2\3\x20\x3f\xff", k=500 * OPERAND.itemsize)), OPERAND)
    assert list(patched(data, log, maker))
