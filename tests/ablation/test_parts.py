"""Each part of the method decides a puzzle that was made for it.

The two arms of a case have the same build, seeds and random seed, and differ in the one part. The arm with it must
validate the bug. The arm without it then gets a multiple of what that took, and must not.
"""

from typing import NamedTuple

import pytest

from analyzers.features import Feature
from fuzzcore.seeds import Inputs
from tests.ablation.trials import Puzzles
from tests.method.lab import bug

SEED = 1
# Where the arm with the part gives up.
MOST_EXECUTIONS = 5_000_000
FEW_EXECUTIONS = 100_000
BLANK = (bytes(8),)


def script(commands):
    """Enciphered as `three_commands` reads it."""
    return bytes((command - 7 * sum(commands[:at])) % 256 for at, command in enumerate(commands))


# Between them they take every edge as often as any input can.
SCRIPTS = tuple(map(script, [b"OOO", b"CCR", b"RRR", b"O.."]))
CALLS = (b"L...", b"La..", b"Lab.", b"Labc", b"S...")
LONG_WAY = (bytes(8), b"G" + bytes(11))
HOPELESS = tuple(f"hopeless-{number}" for number in range(24))

NULL_DEREFERENCES = (
    *("epilogue", "abort-on-error", "long-way", "doubling", "large-doubling", "flood", "two-branches"),
    *("hidden-callee", "hidden-way", "secret-key", "masked-word", "keyword", "delay", "three-steps"),
)
BUGS = {
    **{name: bug("null-dereference", name) for name in NULL_DEREFERENCES},
    **{name: bug("out-of-bounds", name) for name in ("by-one", "one-of-many", "long-input", "unterminated")},
    **dict.fromkeys(HOPELESS, bug("null-dereference", "hopeless")),
    "three-commands": bug("use-after-free", "read", allocate="open", free="close"),
    "three-commands-line": bug("use-after-free", "read"),
    "shared-helper": bug("out-of-bounds", "unsafe-caller>store"),
    "shared-helper-safe": bug("out-of-bounds", "safe-caller>store"),
    "two-objects": bug("use-after-free", "use-own", allocate="allocate-own", free="free-either"),
    "two-halves": bug("division-by-zero", "two-halves"),
}


class Case(NamedTuple):
    # The finding, whose puzzle is the function of the same name.
    finding: str
    seeds: tuple[bytes, ...] = BLANK
    # Parts that would do the same job.
    off_in_both: tuple[Feature, ...] = ()
    multiple: int = 10
    measure: str = "executions"
    # Within the program's buffer. A short limit keeps a step from falling to an input too long to take the next.
    longest: int = 256
    # Other findings of the same campaign.
    beside: tuple[str, ...] = ()


CASES = {
    # The unpruned share counts all code now and then, and so would let the distractor in.
    Feature.REQUIRED_CODE: Case("epilogue", off_in_both=(Feature.UNPRUNED_SHARE,)),
    Feature.TERMINATION: Case("abort-on-error"),
    # Each byte of the tag that the helper loads is a critical variable, with a new value for the other caller.
    Feature.STATE_SCORE: Case("shared-helper", CALLS, (Feature.CRITICAL_VARIABLES,)),
    Feature.DISTANCE: Case("long-way", LONG_WAY, multiple=4),
    Feature.CRITICAL_VARIABLES: Case("doubling", longest=8),
    Feature.ADAPTIVE_RANGES: Case("large-doubling", longest=8),
    # The unpruned share draws from the edge corpus alone, and splicing lends its inputs to the other one.
    Feature.CORPUS_CHOICE: Case("flood", (bytes(8), b"K" + bytes(10)), (Feature.UNPRUNED_SHARE, Feature.SPLICE)),
    # With one merged pool the state corpus has nearly all turns, so only the draw within it matters.
    Feature.STATE_PRIORITY: Case("two-branches", (bytes(8), b"K" + bytes(4)), (Feature.CORPUS_CHOICE,), 4, longest=8),
    Feature.EXPLOITATION: Case("long-way", LONG_WAY, multiple=4),
    Feature.OBJECT_BINDING: Case("two-objects"),
    Feature.REFOCUS: Case("one-of-many", (bytes(64),), beside=HOPELESS, multiple=4),
    # The unpruned share would see the hidden callee's edges too.
    Feature.LEARNT_EDGES: Case("hidden-callee", off_in_both=(Feature.UNPRUNED_SHARE,)),
    Feature.UNPRUNED_SHARE: Case("hidden-way"),
    Feature.HEADROOM: Case("by-one"),
    Feature.OPERANDS: Case("secret-key", (bytes(range(32)),)),
    Feature.CLOSENESS: Case("masked-word"),
    Feature.DICTIONARY: Case("keyword"),
    Feature.GROWTH: Case("long-input"),
    Feature.SPLICE: Case("two-halves", (b"north.....", b".....SOUTH")),
    Feature.SANITIZER_SHARE: Case("unterminated"),
    # These two save time rather than runs, so they are measured in fuel, the campaign's deterministic clock.
    Feature.SLOW_CUTS: Case("delay", measure="fuel"),
    Feature.RESTORE: Case("three-steps", measure="fuel"),
}


@pytest.fixture(scope="module")
def puzzles(tmp_path_factory):
    return Puzzles(tmp_path_factory.mktemp("ablation"), BUGS)


def fuzz(puzzles, case, finding, without=(), **limit):
    puzzle, inputs = case.finding.replace("-", "_"), Inputs(case.seeds, [], case.longest)
    return puzzles.trial(puzzle, [finding, *case.beside], inputs, [*case.off_in_both, *without], SEED, **limit)


def assert_decides(puzzles, case, finding, without=()):
    """`finding` and `without` are those of the arm that lacks the part."""
    full = fuzz(puzzles, case, case.finding, executions=MOST_EXECUTIONS)
    assert full.validated
    limit = case.multiple * getattr(full, case.measure)
    lacking = fuzz(puzzles, case, finding, without, **{case.measure: limit})
    assert getattr(lacking, case.measure) >= limit, f"with it {full}, without it {lacking}"


@pytest.mark.parametrize("part", Feature)
def test_without_the_part_its_puzzle_takes_many_times_as_long(puzzles, part):
    assert_decides(puzzles, CASES[part], CASES[part].finding, [part])


def test_ordered_states_find_a_use_after_free_that_its_line_alone_does_not(puzzles):
    # The pointer that a close sets to null is a critical variable, which would keep the same input.
    case = Case("three-commands", SCRIPTS, off_in_both=(Feature.CRITICAL_VARIABLES,))
    assert_decides(puzzles, case, "three-commands-line")


def test_the_helpers_overflow_is_validated_only_for_the_caller_that_is_unsafe(puzzles):
    case = CASES[Feature.STATE_SCORE]
    overflowing = case._replace(seeds=(*case.seeds, b"SXQJ"))
    assert fuzz(puzzles, overflowing, "shared-helper", executions=FEW_EXECUTIONS).validated
    assert not fuzz(puzzles, overflowing, "shared-helper-safe", executions=FEW_EXECUTIONS).validated
