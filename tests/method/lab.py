"""A fuzzing build of a few sources, made and run in this process, with no Luigi and no sanitizer build.

A comment `//@name` names its line. A stack `a>b>c` is the call on line a, the call on line b inside it, and line c.
"""

import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from analyzers.locate import locate
from analyzers.model import BugClass, Finding, Frame, Role, State
from analyzers.plan import plan
from analyzers.states import aims, score
from fuzzcore.build.bitcode import read_program
from fuzzcore.build.fuzzing import build_for_fuzzing, capture_for_fuzzing
from fuzzcore.build.model import Recipe
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.engine import tables
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.executor import UNLIMITED
from fuzzcore.engine.focus import Focus
from fuzzcore.engine.layout import Task
from fuzzcore.engine.probed import open_executor
from fuzzcore.engine.setup import Limits, Setup, workshop
from tests.support import TIMEOUT, program_of, write_files

LIMITS = Limits(input=1 << 16, memory=1 << 28, run=TIMEOUT, scratch=1 << 24, confine=True)
HEADERS = "".join(f"#include <{name}.h>\n" for name in ("assert", "stdint", "stdio", "stdlib", "string", "unistd"))


def bug(bug_class, use, allocate=None, free=None, fails=None):
    return BugClass(bug_class), {Role.ALLOCATE: allocate, Role.FREE: free, Role.USE: use}, fails


class Analysis:
    """The plan for `bugs`, by name, with every unit in one harness."""

    def __init__(self, folder, sources, bugs):
        self.folder = folder
        self.lines = {
            name: (file, number)
            for file, text in sources.items()
            for number, line in enumerate(text.split("\n"), 1)
            for name in re.findall(r"//@(\S+)", line)
        }
        self.program, harnesses = self._compile(sources)
        findings = [self._finding(name, *details) for name, details in bugs.items()]
        targets = locate(findings, self.program, [str(folder / name) for name in sources], _read)
        self.plan = plan(targets, self.program, harnesses, selective=True)
        self.goals = {targets[goal.target].finding.id: goal for goal in self.plan.goals}

    def _compile(self, sources):
        program = program_of(self.folder, sources)
        return program, [range(len(program.units))]

    def _finding(self, name, bug_class, stacks, fails):
        states = tuple(State(role, self._frames(stack)) for role, stack in stacks.items() if stack)
        own, failing = states[-1].frames[-1], self._frames(fails) if fails else ()
        return Finding(name, "", "tool", "rule", bug_class, own.file, own.line, "", states, failed_allocation=failing)

    def _frames(self, stack):
        return tuple(Frame(None, *self.lines[name]) for name in stack.split(">"))

    def number(self, name):
        (found,) = (n for n, function in enumerate(self.program.functions) if function.name == name)
        return found

    def names(self, nodes):
        return {self.program.functions[node].name for node in nodes if node >= 0}

    def op(self, ref):
        return self.program.functions[ref[0]].ops[ref[1]]

    def label(self, ref):
        """The name of an operation's line, if it has one."""
        place = Path(self.program.files[self.op(ref).file]).name, self.op(ref).line
        return next((name for name, own in self.lines.items() if own == place), None)


class Lab(Analysis):
    """Without a `command`, the sources are one LLVMFuzzerTestOneInput harness."""

    def __init__(self, folder, sources, bugs, command=None, runs=("./fuzz",)):
        self.work = folder
        compiler = "$CC $CFLAGS" if all(name.endswith(".c") for name in sources) else "$CXX $CXXFLAGS"
        command = command or f"{compiler} -w {' '.join(sources)} $LIB_FUZZING_ENGINE -o fuzz"
        self.recipe = Recipe(str(folder / "source"), command, tuple(runs), TIMEOUT)
        super().__init__(folder / "source", sources, bugs)
        build_for_fuzzing(self.build, self.program, self.plan, Toolchain.find())
        self.setup = Setup(self.program, self.plan, self.build, {}, LIMITS)

    def _compile(self, sources):
        write_files(self.folder, sources)
        self.build = capture_for_fuzzing(self.recipe, self.work / "build", Toolchain.find())
        program = read_program(map(Path, self.build.units.values()), Toolchain.find())
        digests = [unit.digest for unit in program.units]
        return program, [sorted(map(digests.index, harness.units)) for harness in self.build.harnesses]

    @contextmanager
    def session(self, focus=None, run=None, without=()):
        atlas = Atlas(replace(self.setup, without=frozenset(without)), self.recipe.runs.index(run) if run else 0)
        with workshop(self.work / "scratch", LIMITS) as shop, open_executor(atlas, shop) as executor:
            session = Session(self, atlas, executor)
            session.aim_at(focus)
            yield session


class Session:
    def __init__(self, lab, atlas, executor):
        self.lab, self.atlas, self.executor, self.shared = lab, atlas, executor, executor.shared

    def aim_at(self, name):
        """Take the finding's states as reported for the focus, with nothing yet known about it."""
        if name is None:
            self.shared["focus"] = tables.open_record(self.atlas)
            return
        self.goal = self.lab.goals[name]
        leak = self.lab.plan.targets[self.goal.target].finding.bug_class == BugClass.LEAK
        self.focus = Focus(self.atlas, self.goal, aims(self.goal.aim, self.atlas.graph, leak)[0])
        self.shared["focus"] = self.focus.record()

    def run(self, *inputs, task=Task.MEASURE, unpruned=False, fuel=UNLIMITED, timeout=TIMEOUT):
        """The result of each input. They are one batch, unless the process dies or has no room to keep more."""
        self.shared["unpruned"] = unpruned
        results = []
        while len(results) < len(inputs):
            count = self.executor.run(self.executor.load(inputs[len(results) :]), timeout, task, fuel)
            results += list(self.executor.results[:count].copy())
        return np.array(results, self.executor.results.dtype).view(np.recarray)

    def news(self, data, **options):
        """Fuzz one input, and return why it was kept, or 0."""
        self.run(data, task=Task.FUZZ, **options)
        return int(self.shared["kept"][0]["news"]) if self.executor.batch["kept"] else 0

    def scores(self, results):
        return [score(self.focus.aim, int(result.reached), int(result.depth)) for result in results]


def _read(file):
    return Path(file).read_bytes()
