"""Making the next batch from one parent: its operand patches first, then random changes."""

import pickle
import shutil
import string
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from random import Random

import numpy as np

from analyzers.features import Feature
from fuzzcore.engine import layout, mutate
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.corpus import Entry
from fuzzcore.engine.executor import Array, Executor
from fuzzcore.engine.kernels import CACHE, random_state
from fuzzcore.engine.layout import Logged
from fuzzcore.engine.operands import NO_PATCHES, Comparisons, Patches, find_patches
from fuzzcore.files import write_atomic

# Parents whose patches are remembered. One that comes back later is traced again, with what blocks the way by then.
TRACED = 1024
RETRACE_TURNS = 24
BORROWED_TURNS = 2
URGENT_ATTEMPTS = 8
# Of 256 mutants, how many may change size. It varies by batch, since formats differ in what they tolerate.
RESIZING_SHARES = (16, 64, 128, 224)
# Mutants may be twice as long as their parent plus this, and now and then much longer.
GROWTH = 256
SPURT = 32
SPURT_CHANCE = 1 / 16
# A parent counts as text if nearly all of its start is printable, and is then mostly mutated as such.
TEXT_SAMPLE = 256
TEXT_SHARE = 0.8
PRINTABLE = string.printable.encode()
# Compared constants below this are found by chance.
SMALLEST_WORD = 256
MAX_WORDS = 8192


@dataclass(slots=True)
class Trace:
    patches: Patches
    # The focus that ended the traced run early, if one did.
    cut_by: object
    # The next patch to try by itself, and the turns that the parent has had since it was traced.
    cursor: int = 0
    turns: int = 0


class BatchMaker:
    def __init__(self, atlas: Atlas, executor: Executor, words: Sequence[bytes], longest: int, random: Random) -> None:
        self.uses, self.executor, self.longest, self.random = atlas.setup.uses, executor, longest, random
        self.state = random_state(random.getrandbits(64))
        self.operations = [mutate.operation_table(self.uses(Feature.SPLICE), text) for text in (False, True)]
        ops = [atlas.program.functions[function].ops[op] for function, op in atlas.plan.compares]
        self.comparisons = Comparisons(
            np.array([op.type == "order" for op in ops], bool),
            np.cumsum([0, *(len(op.constants) for op in ops)], dtype=np.int64),
            np.array([constant for op in ops for constant in op.constants], np.uint64).view(np.int64),
        )
        own = _constants(atlas, self.comparisons.constants) if self.uses(Feature.DICTIONARY) else []
        # The user's words count for as much as all of the program's together.
        chosen = [*list(words) * (len(own) // max(len(words), 1) + 1), *own]
        self.starts = np.cumsum([0, *map(len, chosen)], dtype=np.int64)
        self.letters = np.frombuffer(bytearray().join(chosen), np.uint8)
        self._traces: OrderedDict[int, Trace] = OrderedDict()
        self._traced = 0
        self._attempts = np.zeros(len(ops))

    def trace_of(self, entry: Entry, focus: object) -> Trace | None:
        """None when the parent must be traced now."""
        if not self.uses(Feature.OPERANDS):
            return Trace(NO_PATCHES, None)
        trace = self._traces.get(entry.trace)
        if trace is None:
            return None
        self._traces.move_to_end(entry.trace)
        if not entry.is_traced:
            return Trace(trace.patches, None, len(trace.patches.places)) if entry.picks <= BORROWED_TURNS else None
        is_spent = trace.turns > RETRACE_TURNS and trace.cursor >= trace.patches.urgent
        return None if is_spent or (trace.cut_by not in (None, focus) and trace.turns > BORROWED_TURNS) else trace

    def add_trace(self, entry: Entry, log: Array, blocked: Array, cut_by: object) -> Trace:
        """A comparison that many parents have failed to flip may never flip, and is urgent ever more rarely."""
        luck = self.random.random()
        urgent = blocked & (self._attempts * luck <= URGENT_ATTEMPTS)
        probes = log["probe"][(log["kind"] <= Logged.SWITCH) & (log["probe"] < len(urgent))]
        self._attempts[probes] += urgent[probes]
        self._traced += 1
        entry.trace, entry.is_traced = self._traced, True
        patches = find_patches(_array(entry.data), log, self.comparisons, urgent, self.state)
        trace = self._traces[entry.trace] = Trace(patches, cut_by)
        if len(self._traces) > TRACED:
            self._traces.popitem(last=False)
        return trace

    def write(self, parent: bytes, donor: bytes, patches: Patches, count: int, first_patch: int = -1) -> int:
        """Fill the executor with mutants, and return how many."""
        longest = len(parent)
        if self.uses(Feature.GROWTH):
            longest = (2 * longest + GROWTH) * (SPURT if self.random.random() < SPURT_CHANCE else 1)
        head = parent[:TEXT_SAMPLE]
        is_text = len(head.translate(None, PRINTABLE)) * 16 < len(head) and self.random.random() < TEXT_SHARE
        executor = self.executor
        return mutate.write_batch(
            executor.data,
            executor.offsets,
            executor.sizes,
            min(count, layout.INPUTS),
            first_patch,
            min(longest, self.longest),
            self.operations[is_text],
            max(RESIZING_SHARES) if is_text else self.random.choice(RESIZING_SHARES),
            self.state,
            _array(parent),
            _array(donor),
            patches.places,
            patches.contents,
            self.starts,
            self.letters,
        )


def _array(data: bytes) -> Array:
    """Writable, so that numba sees one type of array and compiles once."""
    return np.frombuffer(bytearray(data), np.uint8)


def _constants(atlas: Atlas, compared: Array) -> list[bytes]:
    strings = (atlas.program.units[unit].strings for unit in atlas.plan.harnesses[atlas.harness])
    # A format string or a sentence is output, not input.
    words = [text for text in chain.from_iterable(strings) if b"%" not in text and text.count(b" ") < 2]
    for value in np.unique(compared[compared >= SMALLEST_WORD]).tolist():
        width = next(width for width in (2, 4, 8) if value < 1 << 8 * width)
        words += [value.to_bytes(width, "little"), value.to_bytes(width, "big")]
    return list(dict.fromkeys(words))[:MAX_WORDS]


def warm_up() -> None:
    """Compile the kernels, or load them. A cache that a crash tore is thrown away."""
    try:
        _call_kernels()
    except (EOFError, pickle.UnpicklingError, ValueError, RuntimeError):
        shutil.rmtree(CACHE, ignore_errors=True)
        _call_kernels()
    write_atomic(CACHE / "ready", b"")


def _call_kernels() -> None:
    data, numbers, state = _array(b""), np.zeros(1, np.int64), random_state(0)
    log = np.zeros(0, layout.dtypes(layout.sizes(None))["operand"])
    flags, slots = np.zeros(0, bool), np.zeros(0, np.uint32)
    find_patches(data, log, Comparisons(flags, numbers, numbers), flags, state)
    patches = NO_PATCHES.places, NO_PATCHES.contents
    mutate.write_batch(data, slots, slots, 0, 0, 0, numbers, 0, state, data, data, *patches, numbers, data)
