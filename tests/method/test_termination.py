"""In generated programs, no run is ended early that would have reached the next state."""

import os
from random import Random

import pytest

from fuzzcore.engine.layout import Outcome
from tests.method.lab import Lab
from tests.method.programs import RandomProgram, harness

SEED = int(os.environ.get("VOUCHFUZZ_TEST_SEED", "0"))
EACH_KIND, FINDINGS, INPUTS = 4, 16, 50
KINDS = {
    "a.c": ["loops", "recursion", "pointers", "longjmp", "loops recursion pointers longjmp"],
    "b.c": ["callbacks pointers", "wrapped-callbacks", "wrapped-callbacks loops"],
    "c.cc": ["exceptions", "exceptions loops recursion pointers"],
}


@pytest.mark.parametrize("file", KINDS)
def test_a_pruned_run_reaches_every_state_that_an_unpruned_one_does(tmp_path, file):
    random = Random(f"{SEED}{file}")
    kinds = KINDS[file] * EACH_KIND
    programs = [RandomProgram(number, kind.split(), random) for number, kind in enumerate(kinds)]
    bugs = [program.bugs(FINDINGS) for program in programs]
    lab = Lab(tmp_path, {file: harness(programs)}, {name: bug for own in bugs for name, bug in own.items()})
    wrong, telling = [], set()
    with lab.session() as session:
        for number, own in enumerate(bugs):
            inputs = [bytes([number]) + random.randbytes(random.randrange(48)) for _ in range(INPUTS)]
            for name in (name for name in own if name in lab.goals and lab.goals[name].harnesses):
                session.aim_at(name)
                pruned, whole = session.run(*inputs), session.run(*inputs, unpruned=True)
                assert Outcome.CUT not in whole.outcome
                wrong += [(own[name], inputs[n]) for n in (pruned.reached != whole.reached).nonzero()[0][:1]]
                if Outcome.CUT in pruned.outcome and whole.reached.any():
                    telling.add(kinds[number])
    assert wrong == []
    # Each kind of program had a finding for which some runs were cut and others got there.
    assert telling == set(kinds)
