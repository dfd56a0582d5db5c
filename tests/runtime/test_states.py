"""The runtime follows a run through states that have gaps, and binds them to one object."""

import pytest

from analyzers.features import Feature
from fuzzcore.engine.layout import News, Outcome
from tests.method.lab import HEADERS, bug
from tests.runtime.support import checked_lab

SOURCE = f"""{HEADERS}#include <setjmp.h>
int *objects[2], *spare, value;
volatile int sink;
jmp_buf back;
void touch(int *p) {{ sink = *p; }}  //@touch
void relay(int depth) {{ if (depth) relay(depth - 1); else touch(&value); }}
void inner(int depth) {{ relay(depth); }}  //@inner
void outer(int through) {{ if (through) inner(3); else relay(0); }}
int *make(void) {{ return (int *)malloc(4); }}  //@malloc
void drop(int *p) {{ free(p); }}  //@free
void leave(int how) {{
  if (how == 'j') longjmp(back, 1);
  if (how == 't') throw how;
  touch(&value);
}}
void protect(int how, int then) {{
  try {{
    if (!setjmp(back))
      leave(how);  //@guarded
  }} catch (int) {{
  }}
  if (then) relay(0);
}}
int hidden(long) {{ sink = *spare; return 0; }}  //@hidden
void unrelated(long) {{}}
int (*volatile handlers[])(long) = {{hidden}};
void (*volatile decoy)(long) = unrelated;
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {{
  spare = &value;
  if (size == 1 && data[0] == 'x') return ((int (*)(long, long))handlers[0])(0, 0);
  if (size == 1 && data[0] == 'y') return handlers[0](0);
  for (size_t i = 0; i + 1 < size; i += 2) {{
    int argument = data[i + 1], **object = &objects[argument & 1];
    switch (data[i]) {{
    case 'o': outer(argument & 1); break;  //@outer
    case 'i': inner(0); break;
    case 'a': *object = make(); break;  //@allocate
    case 'A': *object = make(); break;
    case 'f': drop(*object); break;  //@drop
    case 'F': drop(*object); break;
    case 'u': touch(*object); break;  //@use
    case 'l': *object = nullptr; break;  //@lose
    case 'p': protect(argument, 0); break;
    case 'P': protect(argument, 1); break;
    case 'r': relay(2); break;
    }}
  }}
  return 0;
}}
"""
BUGS = {
    "gaps": bug("null-dereference", "outer>inner>touch"),
    "stale": bug("use-after-free", "use>touch", "allocate>malloc", "drop>free"),
    "leak": bug("leak", "lose", "allocate>malloc"),
    "failing": bug("null-dereference", "use>touch", fails="allocate>malloc"),
    "guarded": bug("null-dereference", "guarded>touch"),
    "hidden": bug("null-dereference", "hidden"),
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return checked_lab(tmp_path_factory.mktemp("states"), {"a.cc": SOURCE}, BUGS)


def test_any_frames_may_lie_between_those_of_a_state(lab):
    with lab.session("gaps") as session:
        assert session.scores(session.run(b"o1", b"o0", b"r0", b"i0", b"o0i0")) == [1, 1 / 3, 0, 0, 1 / 3]


@pytest.mark.parametrize("how", [b"j", b"t"])
def test_a_frame_that_longjmp_or_an_exception_left_is_no_longer_in_the_state(lab, how):
    with lab.session("guarded") as session:
        results = session.run(b"p.", b"P" + how, b"p" + how + b"r0", b"p" + how + b"p.", unpruned=True)
    assert results.arrived.all()
    assert results.reached.tolist() == [1, 0, 0, 1]


def test_states_count_only_in_their_order_and_on_their_own_stacks(lab):
    with lab.session("stale") as session:
        results = session.run(b"a0", b"a0u0f0", b"a0f0u0", b"A0f0u0", b"a0F0u0")
    assert results.reached.tolist() == [1, 2, 3, 0, 1]
    assert results.tripped.tolist() == [False, False, True, False, False]


@pytest.mark.parametrize(("without", "reached"), [((), [1, 2, 3, 3]), ((Feature.OBJECT_BINDING,), [3, 3, 3, 3])])
def test_allocation_free_and_use_must_be_of_one_object(lab, without, reached):
    with lab.session("stale", without=without) as session:
        assert session.run(b"a0A1f1u0", b"a0a1f0u1", b"a0a1f1u1", b"a0a1f0u0").reached.tolist() == reached


def test_a_leak_trips_when_the_object_of_its_allocation_outlives_the_run(lab):
    with lab.session("leak") as session:
        results = session.run(b"a0l0", b"a0l1f0", b"A0l0", b"r0")
    assert results.tripped.tolist() == [True, False, False, False]
    assert results.leaked.tolist() == [True, False, True, False]
    assert Outcome.CUT not in results.outcome


def test_only_the_chosen_call_of_the_reported_allocation_fails(lab):
    with lab.session("failing") as session:
        inputs = b"a0u0", b"A0u0", b"a0a1u1"
        for nth, tripped in enumerate([[False, False, False], [True, False, False], [False, False, True]]):
            session.shared["fail_nth"] = nth
            assert session.run(*inputs).tripped.tolist() == tripped


def test_an_unpruned_run_shows_that_a_call_through_a_cast_was_wrongly_cut(lab):
    with lab.session("hidden") as session:
        assert session.run(b"x", b"y").reached.tolist() == [0, 1]
        assert session.news(b"x", unpruned=True) & News.WRONG_CUT
        assert not session.news(b"y", unpruned=True) & News.WRONG_CUT
