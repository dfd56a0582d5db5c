"""SDFuzz's weighted call graph, with indirect calls, and the distances that rank inputs."""

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analyzers.distance import distances
from analyzers.graph import CallGraph
from analyzers.route import route
from analyzers.shortest import NO_PATH, Arcs, columns
from tests.method.lab import Analysis, bug

NODES = st.integers(-2, 9)
SOURCE = """
int a, b, c, *p;
void target(int n) { *p = n; }  //@target
void relay2(int n) { target(n); }
void relay1(int n) { relay2(n); }
void guarded(int n) { if (a) if (b) if (c) target(n); }
void twice(int n) {
  if (a) { if (b) target(n); }
  else target(n);
}
void other_type(int n, char *text) { target(n); }
void not_taken(int n) { target(n); }
void (*handler)(int) = relay2;
void (*printer)(int, char *) = other_type;
void dispatch(void) { if (a) handler(1); }
int main(void) {
  if (a)
    guarded(0);  //@guarded
  else
    relay1(0);   //@relay
  return 0;      //@after
}
"""


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    return Analysis(tmp_path_factory.mktemp("distance"), {"a.c": SOURCE}, {"null": bug("null-dereference", "target")})


@pytest.fixture
def graph(analysis):
    return CallGraph(analysis.program, [0])


def distance(analysis, graph, name):
    return graph.distances_to(frozenset([analysis.number("target")]))[analysis.number(name)]


def test_a_longer_chain_of_unguarded_calls_is_nearer_than_one_guarded_call(analysis, graph):
    assert [distance(analysis, graph, name) for name in ("relay2", "relay1", "guarded", "main")] == [1, 2, 4, 4]


def test_a_callee_with_several_sites_weighs_the_nearest(analysis, graph):
    assert distance(analysis, graph, "twice") == 2


def test_an_indirect_call_enters_the_address_taken_functions_of_its_type(analysis, graph):
    assert analysis.names(graph.descendants([analysis.number("dispatch")])) == {"dispatch", "relay2", "target"}
    assert distance(analysis, graph, "dispatch") == 2 + 1


def test_a_call_seen_at_run_time_joins_the_graph(analysis, graph):
    dispatch, callee = analysis.number("dispatch"), analysis.number("other_type")
    site = dispatch, graph.calls[dispatch][0].op
    assert not graph.may_call(site, callee)
    learnt = CallGraph(analysis.program, [0], [(site, callee)])
    assert learnt.may_call(site, callee)
    assert learnt.callers(callee) == {dispatch}


def test_reachability_ignores_types_but_not_the_lack_of_any_caller(analysis, graph):
    assert {"other_type", "not_taken"} & analysis.names(graph.reachable) == {"other_type"}


def test_each_block_is_as_far_as_its_branches_and_the_calls_after_them(analysis, graph):
    main = analysis.number("main")
    by_block = distances(route(analysis.goals["null"].aim[0].frames, graph), graph.flow)[graph.flow.first_block[main] :]
    ops = enumerate(analysis.program.functions[main].ops)
    by_line = {analysis.label((main, n)): by_block[op.block] for n, op in ops if analysis.label((main, n))}
    assert by_line == {"guarded": 5, "relay": 3, "after": NO_PATH}
    assert by_block[0] == 4


def test_a_route_that_outside_code_may_also_take_is_known_to_be_incomplete(analysis, graph):
    assert analysis.names(graph.escaped) == {"other_type"}
    assert not route(analysis.goals["null"].aim[0].frames, graph).is_complete


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(NODES, NODES, st.integers(0, 9)), max_size=40, unique_by=lambda arc: arc[:2]),
    st.dictionaries(NODES, st.integers(0, 20), max_size=3),
)
def test_shortest_paths_over_arrays_are_those_of_networkx(arcs, head_starts):
    reference = nx.DiGraph()
    reference.add_node("start")
    reference.add_weighted_edges_from([*arcs, *(("start", *item) for item in head_starts.items())])
    expected = nx.single_source_dijkstra_path_length(reference, "start")
    lengths = Arcs(12, *columns(arcs, 3)).lengths(*columns(head_starts.items(), 2))
    assert [lengths[node] for node in range(-2, 10)] == [expected.get(node, NO_PATH) for node in range(-2, 10)]
