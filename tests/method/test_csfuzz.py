"""CSFuzz: critical variables, their adaptive ranges, and equations 4, 5 and 6 on values worked out by hand."""

import struct
from collections import Counter
from random import Random

import numpy as np
import pytest

from analyzers.features import Feature
from analyzers.program import Kind
from fuzzcore.engine import state_corpus
from fuzzcore.engine.layout import News
from fuzzcore.engine.state_corpus import CorpusChoice, StateCorpus, chances, next_probability
from tests.method.lab import HEADERS, Lab, bug

SOURCE = f"""{HEADERS}
int number, table[4], sink;
float ratio, half;
char *cursor;
void target(void) {{
  int slot = 1;
  int copy = slot;          //@local
  half = ratio;             //@float
  table[copy] = 0;          //@index
  sink = 100 / (copy + 1);  //@target
  sink = table[0];          //@after
}}
void sibling(void) {{ sink = table[1]; }}  //@sibling
void one(int stop) {{
  if (stop) {{ sink = table[2]; return; }}  //@elsewhere
  sink = number;            //@one
  sibling();
  target();
}}
void two(void) {{
  char *own = cursor;       //@two
  one(0);
}}
void (*volatile three)(void) = two;
int LLVMFuzzerTestOneInput(const int *data, size_t size) {{
  if (size < 12) return 0;
  number = data[0];         //@three
  cursor = (char *)malloc(data[1]) + data[2];
  three();
  return 0;
}}
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    bugs = {"zero": bug("division-by-zero", "target"), "near": bug("out-of-bounds", "two")}
    return Lab(tmp_path_factory.mktemp("csfuzz"), {"a.c": SOURCE}, bugs)


def variables(lab, name):
    return {lab.label(ref): lab.op(ref) for ref in (lab.plan.variables[probe] for probe in lab.goals[name].variables)}


def is_new(session, number=0, size=4096, offset=0):
    return bool(session.news(struct.pack("iii", number, size, offset)) & News.RANGE)


def test_strategy_1_takes_what_can_reach_the_target_from_fewer_than_three_calls_away(lab):
    assert variables(lab, "zero").keys() & {"one", "two", "three", "after", "elsewhere", "sibling"} == {"one", "two"}


def test_strategy_1_follows_indirect_calls(lab):
    assert "three" in variables(lab, "near")


def test_strategy_2_takes_the_integers_and_pointers_that_asan_checks(lab):
    found = {line: (op.kind, op.type) for line, op in variables(lab, "zero").items()}
    assert found == {"index": (Kind.INDEX, ""), "one": (Kind.LOAD, "integer"), "two": (Kind.LOAD, "pointer")}


def test_ranges_double_in_width_on_each_side_of_the_first_value(lab):
    with lab.session("zero") as session:
        new = [gap for gap in (*range(20), *range(-1, -20, -1)) if is_new(session, 5000 + gap)]
    assert new == [0, 1, 2, 4, 8, 16, -1, -2, -4, -8, -16]


def test_fixed_ranges_cannot_tell_values_apart_that_lie_close_together(lab):
    with lab.session("zero", without=[Feature.ADAPTIVE_RANGES]) as session:
        assert [number for number in (*range(5000, 5020), 8191, 8192) if is_new(session, number)] == [5000, 8192]


def test_the_furthest_values_on_each_side_have_ranges_of_their_own(lab):
    with lab.session("zero") as session:
        assert all(is_new(session, number) for number in (0, 2**31 - 1, -(2**31) + 1, -(2**31)))


def test_a_pointer_counts_as_its_offset_wherever_its_object_lies(lab):
    with lab.session("zero") as session:
        assert is_new(session, size=100, offset=8)
        assert not is_new(session, size=3000, offset=8)
        assert is_new(session, size=100, offset=9)


def test_a_new_range_needs_no_new_edge(lab):
    with lab.session("zero") as session:
        is_new(session)
        assert session.news(struct.pack("iii", 77, 4096, 0)) == News.RANGE


def test_equation_5_weighs_each_reward_by_its_corpus_size():
    # (0.1 * 2 / 40 - 0.2 * 0.5 / 10) * 50 = -0.25, and (0.1 * 4 / 40 - 0.2 * 0.25 / 10) * 50 = 0.25
    assert next_probability(0.5, (2, 0.5), (40, 10), a=0.1, b=0.2) == pytest.approx(0.25)
    assert next_probability(0.5, (4, 0.25), (40, 10), a=0.1, b=0.2) == pytest.approx(0.75)


def test_equation_4_keeps_the_probability_from_one_tenth_to_nine():
    assert next_probability(0.8, (4, 0.25), (40, 10), a=0.1, b=0.2) == 0.9
    assert next_probability(0.2, (2, 0.5), (40, 10), a=0.1, b=0.2) == 0.1


def test_equation_6_favours_the_least_fuzzed_variables_and_recent_seeds():
    covers = np.array([[1, 1, 0], [0, 1, 1], [0, 0, 1]], bool)
    found = chances(covers, counts=np.array([1.0, 2, 4]), times=np.array([10.0, 30, 60]), a=0.3)
    # The sum of 1 / n is 1.75, so the first terms are 0.4 / 1, 0.4 / 2 and 0.4 / 4.
    assert found.tolist() == pytest.approx([0.4 + 0.03, 0.2 + 0.09, 0.1 + 0.18])


def test_a_seed_with_a_variable_of_its_own_is_drawn_more_than_one_of_a_crowd():
    corpus, random = StateCorpus(variables=2, prioritized=True), Random(0)
    for name, covered in [("alone", 0b01), *((f"crowd{n}", 0b10) for n in range(9))]:
        corpus.add(name, covered, executions=0)
    picks = Counter(corpus.pick(random) for _ in range(2000))
    assert picks.pop("alone") > 1.3 * max(picks.values())


def test_the_choice_moves_towards_the_corpus_that_its_own_seeds_add_to():
    choice = CorpusChoice(adaptive=True)
    for fruitful, end in ((True, 0.1), (False, 0.9)):
        for turn in range(200 * state_corpus.ROUND):
            choice.reward(bool(turn % 2), added=int(bool(turn % 2) == fruitful), sizes=(10, 10))
        assert choice.probability == end
