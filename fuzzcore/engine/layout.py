"""The memory that Python and the runtime share, declared once. The runtime's C header is generated from it."""

from collections.abc import Mapping
from enum import IntEnum, IntFlag
from typing import Any

import numpy as np

from analyzers.checks import Fault
from analyzers.plan import Plan
from analyzers.states import MAX_STATES
from analyzers.variables import MAX_VARIABLES


class Outcome(IntEnum):
    DONE = 0
    # Ended early, with no path back to the focus's next state.
    CUT = 1
    # Out of fuel.
    SLOW = 2
    CRASH = 3
    # Hit a bug that is already confirmed, or the harness returned -1.
    IGNORED = 4
    MEMORY = 5
    TIMEOUT = 6


class News(IntFlag):
    """Why the runtime kept a run."""

    EDGE = 1
    COUNT = 2
    CHEAPER = 4
    SCORE = 8
    # An edge that is new among the runs that got furthest towards the focus.
    DEEP = 16
    RANGE = 32
    CLOSER = 64
    TRIP = 128
    FOCUS_TRIP = 256
    FAILURE = 512
    # An unpruned run reached a state after the point where it would have been cut.
    WRONG_CUT = 1024


class Task(IntEnum):
    FUZZ = 0
    # Log the operands of every comparison.
    TRACE = 1
    # Report only the results, and keep nothing.
    MEASURE = 2
    # Pass each input through the harness's own mutator.
    MUTATE = 3


class Complaint(IntEnum):
    """Why a process cannot be restored."""

    NONE = 0
    THREADS = 1
    EARLY_THREADS = 2
    FORKS = 3
    LOADS_LIBRARIES = 4
    LARGE_DATA = 5
    OWN_MEMORY = 6
    DESCRIPTORS = 7
    UNSTABLE = 8
    SWITCHED_OFF = 9


class Logged(IntEnum):
    INTEGERS = 0
    TEXTS = 1
    SWITCH = 2
    # A value at a target, and the value that would make the operation fail.
    LIMIT = 3
    # An indirect call, and the function that it entered.
    CALL = 4


class Arithmetic(IntEnum):
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    SHIFT_LEFT = 3
    SHIFT_RIGHT = 4
    DIVIDE = 5


# Enough for a few milliseconds of the fastest programs, so that Python's work for each batch stays small beside it.
INPUTS = 8192
KEPT = 32
TRIPS = 8
# A slot holds the best that one comparison or check of the focus has come, in each of a few ways.
SLOTS = 64
CHANNELS = 4
# The first slots are for comparisons that block the way, and the rest for the checks.
COMPARE_SLOTS = 16
# The very first count only while the stack is in the focus's last state.
STATE_SLOTS = 4
# A probe is armed with 0 (off), PASSIVE, or FIRST_SLOT plus its slot.
PASSIVE = 1
FIRST_SLOT = 2
SITE_SLOTS = 255
# The pattern after the states' own is that of an allocation which must fail.
FAILING = MAX_STATES
PATTERNS = MAX_STATES + 1
OPERANDS = 4096
TEXT = 32
FAILURES = 4096
# What a run costs before the program does anything, in fuel.
BASE_COST = 1500
# What ASan fills new blocks with, so that the fuzzing build takes the paths that the sanitizer build will.
FILL = 0xBE
FAR = 2**32 - 1

CONSTANTS = {
    "INPUTS": INPUTS,
    "KEPT": KEPT,
    "TRIPS": TRIPS,
    "SLOTS": SLOTS,
    "CHANNELS": CHANNELS,
    "STATE_SLOTS": STATE_SLOTS,
    "COMPARE_SLOTS": COMPARE_SLOTS,
    "PASSIVE": PASSIVE,
    "FIRST_SLOT": FIRST_SLOT,
    "SITE_SLOTS": SITE_SLOTS,
    "FAILING": FAILING,
    "PATTERNS": PATTERNS,
    "OPERANDS": OPERANDS,
    "TEXT": TEXT,
    "FAILURES": FAILURES,
    "BASE_COST": BASE_COST,
    "FILL": FILL,
    "FAR": FAR,
    "FOCUS_VARIABLES": MAX_VARIABLES,
}

# Each field is a numpy type or the name of an earlier structure, followed by its dimensions.
STRUCTURES: dict[str, dict[str, str]] = {
    "result": {
        "outcome": "u1",
        "reached": "u1",  # states of the focus
        "depth": "u1",  # frames of the next state
        "arrived": "u1",  # the focus's line ran
        "tripped": "u1",  # a check of the focus tripped, in its states
        "leaked": "u1",  # it ended with more memory than it began with
        "refused": "u2",  # the MiB of an allocation that was larger than the cap
        "pid": "i4",
        "cost": "i8",
        "witness": "u8",  # a hash of the focus's flagged values
        "path": "u8",  # when measuring, a hash of the counters
    },
    # The inputs' bytes follow this structure. The sanitizer builds share nothing else.
    "batch": {
        "task": "u4",
        "count": "u4",
        "done": "u4",
        "running": "u4",
        "kept": "u4",
        "per_fork": "u4",  # runs in each child process, or 0 to restore this one
        "complaint": "u4",
        "has_mutator": "u4",
        "seed": "u4",
        "fuel": "i8",  # for one run
        "budget": "i8",  # for the batch
        "spent": "i8",
        "offsets": "u4 INPUTS",
        "sizes": "u4 INPUTS",
        "capacity": "u4",  # of each input, for the harness's mutator
        "results": "result INPUTS",
    },
    "kept": {
        "input": "u4",
        "news": "u4",
        "variables": "u8",  # those of the focus that the run wrote
        "closer": "u8 CHANNELS",  # for each channel, the slots that it improved
        "trip_count": "u4",
        "trips": "u4 TRIPS",
        "counters": "u1 COUNTERS",
    },
    "operand": {"left": "u8", "right": "u8", "probe": "u4", "kind": "u1", "width": "u1", "texts": "u1 2 TEXT"},
    "armed": {
        "compares": "u1 COMPARES",
        "cuts": "u1 CUTS",  # a bit for each state that has no path from here
        "sites": "u1 SITES",  # an index into `frames`, plus one
        "arrivals": "u1 ARRIVALS",
        "checks": "u1 CHECKS",
        "locals": "u1",
        "fill": "u1",
        "tracing": "u1",
    },
    "variable": {"probe": "u4", "pointer": "u1", "origin": "u4", "lowest": "i4", "highest": "i4", "ranges": "u8"},
    # Reports of something that keeps happening come ever further apart.
    "backoff": {"count": "u8", "next": "u8"},
    "focus": {
        "armed": "armed",
        "required": "u1 COUNTERS",
        "deep": "u1 COUNTERS",
        "line": "u4",
        "states": "u1",
        "sizes": "u1 PATTERNS",
        "frames": "u2 SITE_SLOTS PATTERNS",  # a bit for each frame of the pattern that the site is
        "allocates": "u1",  # the first state is an allocation that binds an object
        "frees": "u1",  # the state after that is a free of it
        "needs_object": "u1",  # only a use of that object reaches the last state
        "leaks": "u1",
        "unchecked": "u1",  # no probe can tell whether the statement fails, so arriving there is suspect
        "scores": "u1",
        "adaptive": "u1",
        "faults": "u2",
        "best_reached": "u1",
        "best_depth": "u1",
        "best_level": "u1",  # of the cost of the cheapest run that got so far
        "hits_in_state": "u8",
        "trips": "backoff",
        "best": "u4 SLOTS CHANNELS",
        "guiding": "u8",  # the slots in which a new best keeps the input
        "variable_count": "u4",
        "variables": "variable FOCUS_VARIABLES",
    },
    "shared": {
        "counters": "u4",
        "lines": "u4",
        "unpruned": "u1",
        "fill": "u1",
        "fail_nth": "u4",
        "allocation_cap": "u8",
        "memory_limit": "u8",
        "focus": "focus",
        "counted": "u1 COUNTERS",  # the required code of every open finding
        "most": "u1 COUNTERS",  # the top of the highest bucket of counts seen
        "cheapest": "u1 COUNTERS",
        "unfinished": "u1 COUNTERS",  # edges seen in runs that ran out of fuel
        "hits": "u8 LINES",
        "passive": "u1 CHECKS",
        "wanted": "u2 CHECKS",
        "fatal": "u2 CHECKS",
        "calls": "u8 CHECKS",
        "trips": "backoff CHECKS",
        "failures": "backoff FAILURES",
        "kept": "kept KEPT",
        "operand_count": "u4",
        "operands": "operand OPERANDS",
    },
}
ENUMS = (Outcome, News, Task, Complaint, Logged, Arithmetic, Fault)
C_TYPES = {"u1": "uint8_t", "u2": "uint16_t", "u4": "uint32_t", "u8": "uint64_t", "i4": "int32_t", "i8": "int64_t"}
# Sizes are rounded up to a power of two, and at least this, so that most builds find their runtime already compiled.
SMALLEST = 256


def sizes(plan: Plan | None) -> dict[str, int]:
    """The lengths of the arrays that depend on the program. A line's counter comes before the edges'."""
    names = ("lines", "compares", "cuts", "sites", "arrivals", "checks", "variables")
    counts = {name.upper(): len(getattr(plan, name)) if plan else 0 for name in names}
    counts["COUNTERS"] = counts["LINES"] + (len(plan.edges) if plan else 0)
    return {name: max(SMALLEST, 1 << count.bit_length()) for name, count in counts.items()}


def dtypes(lengths: Mapping[str, int]) -> dict[str, np.dtype[Any]]:
    known = {**CONSTANTS, **lengths}
    made: dict[str, np.dtype[Any]] = {}
    for name, fields in STRUCTURES.items():
        members = []
        for field, declaration in fields.items():
            base, *dimensions = declaration.split()
            members.append((field, made.get(base, base), tuple(known.get(size) or int(size) for size in dimensions)))
        made[name] = np.dtype(members, align=True)
    return made


def header(lengths: Mapping[str, int]) -> str:
    values = {**CONSTANTS, **lengths}
    values.update({f"{kind.__name__.upper()}_{member.name}": member.value for kind in ENUMS for member in kind})
    lines = ["#include <stdint.h>", *(f"#define {name} {value}u" for name, value in values.items())]
    for (name, fields), made in zip(STRUCTURES.items(), dtypes(lengths).values(), strict=True):
        lines.append(f"struct {name} {{")
        for field, declaration in fields.items():
            base, *dimensions = declaration.split()
            lines.append(f"  {C_TYPES.get(base, f'struct {base}')} {field}{''.join(f'[{d}]' for d in dimensions)};")
        lines += ["};", f'_Static_assert(sizeof(struct {name}) == {made.itemsize}, "numpy lays it out otherwise");']
    return "\n".join(lines) + "\n"
