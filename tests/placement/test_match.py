"""What the rule for `validated` accepts, and everything that it must refuse."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from analyzers.evidence import Status
from analyzers.match import match
from analyzers.model import BugClass, Crash, Frame, Origin, Role, State
from analyzers.stacks import Scope, innermost, signature
from analyzers.target import Place, Span, Target, TargetState
from tests.placement.support import finding

FILE, TWIN, HEADER = "/p/core/util.c", "/p/net/util.c", "/usr/include/c++/12/bits/stl_algobase.h"
SCOPE = Scope(frozenset({FILE, TWIN, HEADER}), frozenset({"CheckRange"}))
BOUNDS, FREED, TWICE = BugClass.OUT_OF_BOUNDS, BugClass.USE_AFTER_FREE, BugClass.DOUBLE_FREE
NULL, LEAK, DEEP = BugClass.NULL_DEREFERENCE, BugClass.LEAK, BugClass.STACK_EXHAUSTION
VALIDATED, OTHER_PATH = Status.VALIDATED, Status.OTHER_PATH
MEMCPY, IN_ZLIB = Frame("__asan_memcpy", module="/out/fuzz"), Frame("inflate", module="/lib/libz.so.1")


def frame(line, column=5, file=FILE):
    """Ten lines make a function."""
    return line if isinstance(line, Frame) else Frame(f"f{line // 10}", file, line, column)


def place(line):
    return Place(f"f{line // 10}", FILE, line, (Span(FILE, line, 3, line, 9),), ((0, 0),))


def states(make, part, **roles):
    return tuple(make(role, tuple(map(part, roles[role]))) for role in Role if roles[role])


def target(bug_class, use=(), allocate=(), free=(), **rest):
    found = states(TargetState, place, use=use, allocate=allocate, free=free)
    return Target(finding(bug_class=bug_class, **rest), FILE, None, found)


def crash(bug_class, use=(), allocate=(), free=(), kind="kind", wild=False):
    return Crash("ASan", kind, bug_class, kind, states(State, frame, use=use, allocate=allocate, free=free), "", wild)


def ubsan(bug_class, use, message="", kind="check"):
    return Crash("UBSan", kind, bug_class, message, crash(bug_class, use).states, "", recovered=True)


def status(aim, *crashes):
    found = match(aim, crashes, SCOPE)
    return found and found.status


def test_a_crash_on_the_statement_validates_and_names_its_frame():
    found = match(target(BOUNDS, [25]), [crash(BOUNDS, [5, 25, MEMCPY])], SCOPE)
    assert (found.status, found.frame) == (VALIDATED, frame(25))


@pytest.mark.parametrize("leading", [MEMCPY, Frame("CheckRange"), Frame("std::fill<int*>(int*)", HEADER, 9, 1)])
def test_frames_of_interceptors_and_of_the_cxx_library_are_skipped(leading):
    assert status(target(BOUNDS, [25]), crash(BOUNDS, [25, leading])) == VALIDATED


@pytest.mark.parametrize(
    "stack",
    [
        pytest.param([26], id="the line next door"),
        pytest.param([frame(25, column=10)], id="a sibling operand"),
        pytest.param([frame(25, file=TWIN)], id="another file of the same name"),
        pytest.param([Frame("other", FILE, 25, 5)], id="another function from the same macro"),
        pytest.param([25, 35], id="a dispatcher above the crash"),
        pytest.param([25, IN_ZLIB], id="an uninstrumented library"),
        pytest.param([25, IN_ZLIB, MEMCPY], id="an interceptor in such a library"),
        pytest.param([25, Frame()], id="a jump to nowhere, which loses its caller"),
        pytest.param([], id="no stack"),
    ],
)
def test_a_crash_anywhere_else_does_not_match(stack):
    assert status(target(BOUNDS, [25]), crash(BOUNDS, stack)) is None


def test_a_crash_of_another_class_does_not_match():
    shown = {
        (wanted, seen) for wanted in BugClass for seen in BugClass if status(target(wanted, [25]), crash(seen, [25]))
    }
    by_any = {BOUNDS, FREED, TWICE, NULL, BugClass.INVALID_FREE, BugClass.UNINITIALIZED}
    by_any |= {BugClass.DIVISION_BY_ZERO, BugClass.ASSERTION}
    own_class = {(same, same) for same in set(BugClass) - {BugClass.ANY, BugClass.NONE, LEAK}}
    assert shown == own_class | {(FREED, TWICE)} | {(BugClass.ANY, seen) for seen in by_any}


def test_only_the_first_memory_error_counts_but_ubsan_does_not_hide_it():
    aim, real = target(BOUNDS, [25]), crash(BOUNDS, [25])
    assert status(aim, crash(FREED, [15]), real) is None
    assert status(aim, crash(BugClass.NONE, [15]), real) is None
    assert match(aim, [ubsan(BOUNDS, [15]), ubsan(BOUNDS, [25]), real], SCOPE).crash == real


def test_the_innermost_three_callers_must_match_with_gaps_allowed():
    aim = target(BOUNDS, [5, 15, 25, 35])
    assert status(aim, crash(BOUNDS, [6, 15, 45, 25, 35])) == VALIDATED
    assert status(aim, crash(BOUNDS, [5, 16, 25, 35])) == OTHER_PATH
    assert status(aim, crash(BOUNDS, [25, 15, 35])) == OTHER_PATH


def test_the_allocation_and_the_free_must_match_for_a_freed_object_but_not_for_an_overflow():
    aim = target(FREED, [25], allocate=[11, 45], free=[12])
    assert status(aim, crash(FREED, [25], allocate=[11, 45], free=[12, 55])) == VALIDATED
    assert status(aim, crash(FREED, [25], allocate=[11, 45], free=[13, 55])) == OTHER_PATH
    assert status(aim, crash(FREED, [25], allocate=[14, 45], free=[12, 55])) == OTHER_PATH
    assert status(aim, crash(FREED, [25])) == OTHER_PATH
    assert status(target(BOUNDS, [25], allocate=[11]), crash(BOUNDS, [25], allocate=[12])) == VALIDATED


def test_a_dispatcher_is_not_the_free_of_what_happens_under_it():
    assert status(target(FREED, [25], free=[5]), crash(FREED, [5, 25], free=[5, 21, 55])) == OTHER_PATH


def test_a_call_that_passes_a_freed_pointer_counts_only_with_the_flows_own_free():
    inside = crash(FREED, [5, 13, 25], free=[5, 12, 55])
    assert status(target(FREED, [13], free=[12, 55]), inside) == VALIDATED
    assert status(target(FREED, [13], free=[11, 55]), inside) is None
    assert status(target(FREED, [13]), inside) is None
    assert status(target(FREED, [5], free=[12, 55]), inside) is None
    assert status(target(FREED, [13], free=[12, 55], origin=Origin.DUMP), inside) is None


def test_a_second_delete_may_fail_in_the_destructor_if_the_first_is_the_reported_one():
    deleted = crash(FREED, [13, 25], free=[12, Frame("operator delete(void*, unsigned long)")])
    assert status(target(TWICE, [13], free=[12]), deleted) == VALIDATED
    assert status(target(TWICE, [25], free=[11]), deleted) is None
    assert status(target(TWICE, [25]), deleted) is None
    assert status(target(TWICE, [13], free=[12]), crash(FREED, [13], free=[12, Frame("free")])) is None


def test_a_report_of_an_allocation_alone_matches_by_that_object():
    aim = target(TWICE, allocate=[11])
    assert status(aim, crash(TWICE, [13, 55], allocate=[11, 45], free=[12, 55])) == VALIDATED
    assert status(aim, crash(TWICE, [13, 55], allocate=[14, 45], free=[12, 55])) is None
    assert status(aim, crash(TWICE, [11, 23], allocate=[11, 21], free=[11, 22])) is None
    assert status(target(BOUNDS, allocate=[11]), crash(BOUNDS, [13], allocate=[11])) is None


def test_a_leak_matches_by_its_allocation_and_callers():
    aim = target(LEAK, [5, 18], allocate=[5, 11, 45])
    assert status(aim, crash(LEAK, allocate=[5, 21, 45]), crash(LEAK, allocate=[5, 11, 45, MEMCPY])) == VALIDATED
    assert status(aim, crash(LEAK, allocate=[6, 11, 45])) == OTHER_PATH
    assert status(aim, crash(LEAK, allocate=[5, 12, 45])) is None
    assert status(target(LEAK, [11]), crash(LEAK, allocate=[11])) is None


def test_a_leak_of_a_wrappers_scratch_block_is_not_the_leak_of_what_it_returns():
    aim = replace(target(LEAK, allocate=[11]), scratch=place(46).spans)
    assert status(aim, crash(LEAK, allocate=[11, 45])) == VALIDATED
    assert status(aim, crash(LEAK, allocate=[11, 46, 55])) is None


def test_a_block_that_only_hangs_off_another_leak_is_not_the_finding():
    aim, indirect = target(LEAK, allocate=[11]), crash(LEAK, allocate=[11], kind="indirect-leak")
    assert status(aim, crash(LEAK, allocate=[21], kind="direct-leak"), indirect) is None
    assert status(aim, indirect) == VALIDATED


def test_a_dump_of_a_wild_access_may_come_back_as_any_bad_access():
    aim = target(BOUNDS, [25], wild=True, origin=Origin.DUMP)
    assert status(aim, crash(FREED, [25], free=[12])) == VALIDATED
    assert status(aim, crash(BugClass.DIVISION_BY_ZERO, [25])) is None


def test_an_invalid_free_may_fault_inside_the_allocator():
    aim = target(BugClass.INVALID_FREE, [25])
    assert status(aim, crash(BOUNDS, [25, Frame("free")], wild=True)) == VALIDATED
    assert status(aim, crash(BOUNDS, [25], wild=True)) is None


def test_taking_a_members_address_from_null_is_no_dereference():
    words = "member access within null pointer of type 'struct s'"
    report = ubsan(NULL, [25], words)
    assert status(target(NULL, [25]), report) is None
    assert status(target(NULL, [25], origin=Origin.DUMP, tool="UBSan", message=words), report) == VALIDATED


def test_a_signal_has_the_class_of_the_cause_that_ubsan_has_just_named():
    overflow = ubsan(BugClass.INTEGER_OVERFLOW, [25], "division of -2147483648 by -1 cannot be represented")
    assert (
        status(target(BugClass.DIVISION_BY_ZERO, [25]), overflow, crash(BugClass.DIVISION_BY_ZERO, [25], kind="FPE"))
        is None
    )
    far = [ubsan(BugClass.UNDEFINED_BEHAVIOR, [25], "applying non-zero offset 99999 to null pointer")]
    far += [crash(BOUNDS, [25], kind="SEGV", wild=True)]
    assert (status(target(BOUNDS, [25]), *far), status(target(NULL, [25]), *far)) == (None, VALIDATED)


def test_an_analyzers_classes_are_wider_than_a_ubsan_dumps():
    undefined, overflow = BugClass.UNDEFINED_BEHAVIOR, BugClass.INTEGER_OVERFLOW
    shift = ubsan(undefined, [25], "left shift of 1 by 31 places cannot be represented", "invalid-shift-base")
    dumped = {"origin": Origin.DUMP, "tool": "UBSan"}
    assert status(target(overflow, [25]), shift) == VALIDATED
    assert status(target(overflow, [25]), ubsan(undefined, [25], "shift exponent -1 is negative")) is None
    assert status(target(overflow, [25], **dumped), shift) is None
    assert status(target(undefined, [25]), ubsan(overflow, [25])) == VALIDATED
    assert status(target(undefined, [25], rule="invalid-shift-base", **dumped), shift) == VALIDATED
    assert status(target(undefined, [25], rule="misaligned-pointer-use", **dumped), shift) is None


@pytest.mark.parametrize("library", [IN_ZLIB, Frame("std::string::reserve", module="/lib/libstdc++.so.6")])
def test_memory_from_an_uninstrumented_library_never_validates(library):
    aim = target(BugClass.UNINITIALIZED, [25])
    assert status(aim, crash(BugClass.UNINITIALIZED, [25], allocate=[21, Frame("malloc")])) == VALIDATED
    assert status(aim, crash(BugClass.UNINITIALIZED, [25], allocate=[21, library, Frame("malloc")])) is None


def test_stack_exhaustion_matches_by_the_cycle_and_not_where_the_stack_ran_out():
    deep = crash(DEEP, [15, 25] * 20 + [35] * 4 + [45])
    assert [status(target(DEEP, [5, line]), deep) for line in (15, 25, 35, 45)] == [VALIDATED, VALIDATED, None, None]
    assert status(target(DEEP, [16, 25], origin=Origin.DUMP), deep) == OTHER_PATH


def test_a_patch_counts_in_a_callee_only_under_the_call_that_it_guards():
    guarded = Place("f1", FILE, 15, (*place(15).spans, *place(25).spans), ((0, 0),))
    aim = Target(finding(bug_class=BugClass.ANY, origin=Origin.PATCH), FILE, 15, (TargetState(Role.USE, (guarded,)),))
    stacks = ([15], [15, 25], [15, 26], [35, 25], [16, 25])
    assert [status(aim, crash(BOUNDS, stack)) for stack in stacks] == [VALIDATED, VALIDATED, None, None, None]


def test_a_signature_ignores_how_a_bug_happens_to_show():
    def key(*args, **rest):
        return signature(crash(*args, **rest), SCOPE)

    assert key(BOUNDS, [5, 15, 25, 35], kind="SEGV") == key(BOUNDS, [6, 15, 25, 35, MEMCPY])
    shifts = [replace(crash(BugClass.UNDEFINED_BEHAVIOR, [caller, 25]), recovered=True) for caller in (5, 15)]
    assert signature(shifts[0], SCOPE) == signature(shifts[1], SCOPE)
    assert key(DEEP, [15, 25] * 20 + [45]) == key(DEEP, [25, 15] * 20)
    assert len({key(BOUNDS, [25]), key(NULL, [25]), key(BOUNDS, [26]), key(LEAK, allocate=[25]), key(BOUNDS)}) == 5


STACKS = st.lists(st.sampled_from([5, 6, 15, 16, 25]), min_size=1, max_size=4)
CLASSES = st.sampled_from([BOUNDS, FREED, TWICE, NULL, BugClass.ANY])
TARGETS = st.builds(target, CLASSES, STACKS, st.just(()) | STACKS, st.just(()) | STACKS)
CRASHES = st.builds(crash, CLASSES, STACKS, STACKS, STACKS)
seeded = settings(derandomize=True, max_examples=200, deadline=None)


@seeded
@given(TARGETS, CRASHES)
def test_a_match_is_innermost_unless_a_free_step_explains_it(aim, error):
    if found := match(aim, [error], SCOPE):
        assert found.frame.line == aim.states[-1].places[-1].line
        has_free = any(state.role == Role.FREE for state in aim.states)
        assert found.frame == innermost(error, SCOPE) or (has_free and error.bug_class in (FREED, TWICE))


@seeded
@given(st.sampled_from([BOUNDS, FREED, TWICE, NULL]), STACKS, STACKS, STACKS, st.integers(1, 4))
def test_the_inner_part_of_a_crashs_own_stacks_validates(bug_class, use, allocate, free, kept):
    aim = target(bug_class, use[-kept:], allocate[-kept:], free[-kept:])
    assert status(aim, crash(bug_class, [*use, MEMCPY], allocate, free)) == VALIDATED


@seeded
@given(TARGETS, CRASHES, CRASHES)
def test_errors_after_the_first_change_nothing(aim, first, second):
    assert match(aim, [first, second], SCOPE) == match(aim, [first], SCOPE)
