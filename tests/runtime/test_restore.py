"""Every run starts as the first did: in one restored process where that can be, and otherwise in a fork."""

import pytest

from analyzers.features import Feature
from fuzzcore.engine import costs
from fuzzcore.engine.layout import Complaint, Outcome, Task
from fuzzcore.engine.probed import MODE_REASONS
from tests.method.lab import bug
from tests.runtime.support import checked_lab
from tests.support import ROOT

BUILD = """set -e
$CXX $CXXFLAGS -w -std=c++17 forgetful.cc $LIB_FUZZING_ENGINE -o fuzz
$CC $CFLAGS -w tool.c -o tool
$CC $CFLAGS -w tool.c -DWORKER $LIB_FUZZING_ENGINE -o WORKER
for reason in LARGE MAPS ALLOCATOR; do $CC $CFLAGS -w tool.c -D$reason -o $reason; done
"""
TOOLS = ["./tool -a -b x,y", "./tool @@ -a -b x,y"]
UNRESTORABLE = {
    "./WORKER": Complaint.EARLY_THREADS,
    "./LARGE -aa": Complaint.LARGE_DATA,
    "./MAPS -aa": Complaint.OWN_MEMORY,
    "./ALLOCATOR -aa": Complaint.OWN_MEMORY,
}
MEMORY = b"globals heap string libc thread-local environment static static-exit stream catch-exit lock exit _exit mmap"
KERNEL = b"descriptor file chdir handler mask alarm umask"
ENDINGS = {
    **dict.fromkeys([b"abort", b"throw", b"null", b"own-handler", b"bad-free"], Outcome.CRASH),
    **dict.fromkeys([b"spin", b"sleep"], Outcome.SLOW),
    b"greedy": Outcome.MEMORY,
    b"reject": Outcome.IGNORED,
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    sources = {name: (ROOT / "tests/data/runtime" / name).read_text() for name in ("forgetful.cc", "tool.c")}
    bugs = {"everything": bug("leak", "entry"), "early": bug("any", "initialize")}
    return checked_lab(tmp_path_factory.mktemp("restore"), sources, bugs, BUILD, ["./fuzz", *TOOLS, *UNRESTORABLE])


def all_done(results):
    return results.outcome.tolist() == [Outcome.DONE] * len(results)


@pytest.mark.parametrize("name", [*MEMORY.split(), *KERNEL.split()])
def test_a_run_sees_nothing_of_those_before_it(lab, name):
    with lab.session() as session:
        session.run(b"", task=Task.FUZZ)
        assert all_done(session.run(*[name] * 20, task=Task.FUZZ))
        results = session.run(name, name)
        assert all_done(results)
        assert results.path[0] == results.path[1]
        assert session.executor.complaint == Complaint.NONE


@pytest.mark.parametrize("name", [b"globals", b"plain-exit", b"static-exit"])
def test_nor_does_it_in_a_restarted_process_to_which_nothing_is_new(lab, name):
    with lab.session() as session:
        session.run(b"", name, task=Task.FUZZ)
        session.executor.stop()
        assert all_done(session.run(*[b""] * 100, *[name] * 20, task=Task.FUZZ))


def test_a_restored_run_takes_the_path_of_one_in_a_fork(lab):
    inputs = [*MEMORY.split(), *KERNEL.split(), *ENDINGS] * 2
    with lab.session() as restored, lab.session(without=[Feature.RESTORE]) as forked:
        first, second = (session.run(*inputs, fuel=costs.MILLISECOND) for session in (restored, forked))
        assert (restored.executor.per_fork, forked.executor.per_fork) == (0, 1)
    assert first[["outcome", "path"]].tolist() == second[["outcome", "path"]].tolist()
    assert len(set(first.path)) == len(set(inputs))


@pytest.mark.parametrize("without", [(), (Feature.RESTORE,)])
def test_a_line_that_runs_while_initializing_is_reached_once(lab, without):
    with lab.session(without=without) as session:
        session.run(b"", b"", b"")
        assert [session.shared["hits"][lab.goals[name].line] for name in ("early", "everything")] == [1, 3]


def test_each_way_for_a_run_to_end_has_its_outcome_and_the_process_goes_on(lab):
    with lab.session() as session:
        inputs = [data for ending in ENDINGS for data in (ending, b"heap")]
        assert session.executor.run(session.executor.load(inputs), 600, Task.MEASURE, costs.MILLISECOND) == len(inputs)
        assert session.executor.results["outcome"][: len(inputs)].tolist() == [
            ENDINGS.get(data, Outcome.DONE) for data in inputs
        ]


@pytest.mark.parametrize("without", [(), (Feature.RESTORE,)])
def test_a_process_that_dies_or_blocks_is_started_again(lab, without):
    with lab.session(without=without) as session:
        assert session.run(b"kill", b"globals").outcome.tolist() == [Outcome.CRASH, Outcome.DONE]
        assert session.run(b"pause", timeout=0.05).outcome.tolist() == [Outcome.TIMEOUT]
        assert all_done(session.run(b"globals", b"globals"))


@pytest.mark.parametrize("without", [(), (Feature.RESTORE,)])
@pytest.mark.parametrize("run", TOOLS)
def test_main_gets_its_options_and_exactly_its_input_whatever_the_last_run_did_to_them(lab, run, without):
    inputs = [b"\3abc", b"\1a", b"half read", b"\2ab", b"", b"delete", b"\1a", b"write", b"\0"] * 2
    with lab.session(run=run, without=without) as session:
        assert all_done(session.run(*inputs, task=Task.FUZZ))
        assert session.run(b"\3ab").outcome.tolist() == [Outcome.CRASH]
        assert session.executor.per_fork == len(without)


def test_a_harness_mutates_inputs_with_its_own_mutator(lab):
    with lab.session() as session:
        executor = session.executor
        executor.batch["capacity"], executor.batch["seed"] = 8, 1
        count = executor.run(executor.load([b"<abcde>"] * 100, capacity=8), 600, Task.MUTATE)
        executor.sizes[:count] = executor.batch["sizes"][:count]
        mutants = set(map(executor.input, range(count)))
        assert executor.batch["has_mutator"]
    assert {(mutant[:1], mutant[-1:]) for mutant in mutants} == {(b"<", b">")}
    assert set(map(len, mutants)) == {6, 7, 8}


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        (b"thread", Complaint.THREADS),
        (b"fork", Complaint.FORKS),
        (b"dlopen", Complaint.LOADS_LIBRARIES),
        (b"close", Complaint.DESCRIPTORS),
        (b"many-maps", Complaint.OWN_MEMORY),
    ],
)
def test_a_run_that_cannot_be_undone_is_made_again_in_a_fork(lab, name, reason):
    with lab.session() as session:
        assert all_done(session.run(b"globals"))
        assert not session.executor.per_fork
        assert all_done(session.run(name, b"globals", name))
        assert (session.executor.per_fork, session.executor.complaint) == (1, reason)


@pytest.mark.parametrize(("run", "reason"), UNRESTORABLE.items())
def test_a_program_that_cannot_be_restored_is_forked_from_the_start(lab, run, reason):
    with lab.session(run=run) as session:
        assert all_done(session.run(b"\1a", b"\2ab"))
        assert (session.executor.per_fork, session.executor.complaint) == (1, reason)


def test_every_complaint_has_a_reason_to_show():
    assert MODE_REASONS.keys() == set(Complaint)
