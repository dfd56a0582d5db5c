"""SDFuzz's own example (Figure 1 of the slides), whose target state is main:4, option1:15, target:20."""

import pytest

from analyzers.features import Feature
from analyzers.graph import CallGraph
from analyzers.required import required
from analyzers.route import route
from analyzers.states import score
from analyzers.termination import crossings, is_dead
from fuzzcore.engine.layout import News, Outcome
from tests.method.lab import HEADERS, Lab, bug

# Each helper has a branch, so that it has edges to count.
SOURCE = f"""{HEADERS}
int odd, flags;
int input(void) {{ int x = (signed char)fgetc(stdin); flags = fgetc(stdin); if (x & 1) odd++; return x; }}
void check(void) {{ if (flags == 'c') odd++; }}
void clean(void) {{ if (flags == 'k') odd++; }}
void target(int arg) {{
  if (arg <= 20) {{      //@L19
    assert(arg < 5);     //@L20
  }} else odd--;         //@L22
}}
void option2(int opcode) {{
  target(opcode);        //@L11
}}
void option1(int opcode) {{
  check();               //@L14
  target(opcode + 5 + 20 * (flags == 'f'));    //@L15
}}
int main(void) {{
  int x = input();       //@L2
  if (x < 10)
    option1(x);          //@L4
  else
    option2(x);          //@L6
  clean();               //@L7
}}
"""
PASSES, FAILS, TOO_FAR, OPTION2 = b"\xfe.", b"\x02.", b"\x02f", b"\x0c."


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    bugs = {"state": bug("assertion", "L4>L15>L20"), "site": bug("assertion", "L20")}
    return Lab(tmp_path_factory.mktemp("slides"), {"a.c": SOURCE}, bugs, "$CC $CFLAGS a.c -o a", ["./a"])


def analyze(lab, name):
    graph = CallGraph(lab.program, lab.plan.harnesses[0])
    return graph, required(route(lab.goals[name].aim[0].frames, graph), graph)


def test_required_code_is_the_states_functions_and_what_runs_before_their_calls(lab):
    _, code = analyze(lab, "state")
    assert lab.names(code.partial) == {"main", "option1", "target"}
    assert lab.names(code.whole) == {"input", "check"}


def test_the_target_site_alone_requires_option2_as_well(lab):
    _, code = analyze(lab, "site")
    assert lab.names([*code.partial, *code.whole]) == {"main", "input", "option1", "option2", "check", "target"}


def test_code_that_no_finding_requires_is_not_instrumented(lab):
    assert lab.names(function for function, _ in lab.plan.edges) == {"main", "input", "check", "target"}


def test_runs_end_where_no_path_leads_back_to_the_state(lab):
    graph, code = analyze(lab, "state")
    dead = {(f, block) for f in graph.functions for block in crossings(f, graph.flow) if is_dead(f, block, code)}
    ops = [(f, n, op.block) for f in graph.functions for n, op in enumerate(lab.program.functions[f].ops)]
    lines = {name: {(f, block) in dead for f, n, block in ops if lab.label((f, n)) == name} for name in lab.lines}
    assert {name for name, verdicts in lines.items() if verdicts == {True}} == {"L6", "L7", "L22"}


def test_the_score_is_the_matched_share_of_the_next_state_plus_the_states_reached(lab):
    (state,) = lab.goals["state"].aim
    assert [score((state,), 0, depth) for depth in range(3)] == [0, 1 / 3, 2 / 3]
    assert score((state,), 1, 0) == 1
    assert score((state, state), 1, 2) == pytest.approx((2 / 3 + 1) / 2)


def test_real_runs_get_the_slides_terminations_and_scores(lab):
    with lab.session("state") as session:
        results = session.run(OPTION2, TOO_FAR, PASSES, FAILS)
        assert results.outcome.tolist() == [Outcome.CUT, Outcome.CUT, Outcome.CUT, Outcome.CRASH]
        assert session.scores(results) == [0, 2 / 3, 2 / 3, 1]
        assert results.arrived.tolist() == [False, False, True, True]
        assert results.tripped.tolist() == [False, False, False, True]


def test_the_same_crash_through_option2_is_not_in_the_state(lab):
    with lab.session("state") as session:
        (result,) = session.run(OPTION2, unpruned=True)
        assert (result.outcome, result.arrived, result.reached, result.tripped) == (Outcome.CRASH, True, 0, False)
        session.aim_at("site")
        (result,) = session.run(OPTION2)
        assert (result.outcome, result.reached, result.tripped) == (Outcome.CRASH, 1, True)


@pytest.mark.parametrize(("without", "counts"), [((), False), ((Feature.REQUIRED_CODE,), True)])
def test_only_required_code_gives_feedback(lab, without, counts):
    with lab.session("state", without=[Feature.TERMINATION, *without]) as session:
        assert session.news(PASSES) & News.EDGE
        assert session.news(b"\xfec") & News.EDGE
        assert bool(session.news(b"\x40.") & News.EDGE) == counts
