"""Claims about every report, checked on generated ones."""

import difflib
import json
from contextlib import suppress

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from analyzers.errors import InputError
from analyzers.model import Finding, Frame
from analyzers.readers.dumps import read_crashes
from tests.readers.support import REPORTS, findings, ids, location, log, result, stack, step

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)

names = st.from_regex(r"[a-z]{1,6}_", fullmatch=True)
lines = st.integers(1, 9999)
signatures = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "ns::", "(anonymous namespace)::", "void T<int, char>::"]),
    names,
    st.sampled_from(["()", "(int, char const*) const", "(void (*)(int)) &&"]),
)
paths = st.lists(names | st.just("my code"), min_size=1, max_size=3).map(lambda parts: "/" + "/".join(parts) + ".cc")
values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["index", "text", "uri", "id"]), inner),
    max_leaves=4,
)
SMALL = [path.read_bytes() for path in sorted(REPORTS.glob("*/*")) if 0 < path.stat().st_size < 12_000]


@quick
@given(st.lists(st.builds(Frame, names | signatures, paths, lines, lines), min_size=1, max_size=12))
def test_a_printed_stack_is_read_back(frames):
    printed = (f"    #{n} 0x5a in {f.function} {f.file}:{f.line}:{f.column}\n" for n, f in enumerate(reversed(frames)))
    [crash] = read_crashes("==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x1\n" + "".join(printed))
    assert list(crash.states[0].frames) == frames


@quick
@given(st.lists(st.tuples(st.sampled_from(["f", "g", "h", None]), lines), max_size=20))
def test_the_stack_after_any_calls_and_returns_is_recovered_from_clang_and_gcc_alike(moves):
    clang, gcc, calls, function = [], [], [], "main"
    for callee, line in moves:
        if callee:
            calls.append((function, line))
            clang += [step(line, f"Calling '{callee}'"), step(1, f"Entered call from '{function}'")]
            gcc += [step(line, None, function, len(calls), ["call"]), step(1, None, callee, len(calls) + 1, ["enter"])]
            function = callee
        elif calls:
            caller, site = calls.pop()
            clang.append(step(site, f"Returning from '{function}'"))
            gcc.append(step(site, None, caller, len(calls) + 1, ["return"]))
            function = caller
    expected = ">".join(f"{name}:{line}" for name, line in [*calls, (function, 10_000)])
    for steps in (
        [step(1, "start", "main"), *clang, step(10_000)],
        [*gcc, step(10_000, None, function, len(calls) + 1)],
    ):
        assert stack(findings(log(result(line=10_000, steps=steps)))[0].states[0].frames) == expected


@quick
@given(*[st.lists(st.sampled_from(["a", "b", "", "-- c", "++ d"]), max_size=15)] * 2, st.integers(0, 3))
def test_a_patchs_changes_turn_the_old_file_into_the_new(old, new, context):
    patch = "".join(f"{line}\n" for line in difflib.unified_diff(old, new, "a/x.c", "b/x.c", n=context, lineterm=""))
    patched = list(old)
    for change in reversed([found.change for found in findings(patch)]):
        assert tuple(old[change.old_line - 1 :][: len(change.removed)]) == change.removed
        assert tuple(new[change.new_line - 1 :][: len(change.added)]) == change.added
        patched[change.old_line - 1 : change.old_line - 1 + len(change.removed)] = change.added
    assert patched == new


@quick
@given(st.lists(st.tuples(st.sampled_from("rs"), st.sampled_from(["a/u.c", "b/u.c"]), st.integers(1, 4))), lines)
def test_ids_are_unique_and_survive_a_shift(places, shift):
    def report(by, root):
        return log(*(result(rule, locations=[location(line + by, root + uri)]) for rule, uri, line in places))

    assert len(set(ids(report(0, "/x/")))) == len(places)
    assert ids(report(0, "/x/")) == ids(report(shift, "/y/z/"))


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@quick
@given(st.data())
def test_a_result_with_any_value_anywhere_does_not_cost_its_neighbour(data):
    frames = [{"frames": [{"location": location()}]}]
    steps = [step(2, "Calling 'f'", "g", 1, ["call"]), {"index": 0}]
    odd = result(steps=steps, stacks=frames, ruleIndex=0, taxa=[{"id": "1"}], properties={"cwe": 1}, level="note")
    holder, key = data.draw(st.sampled_from(list(slots(odd))))
    holder[key] = data.draw(values)
    assert [found.line for found in findings(json.dumps(log(odd, result(line=7))))][1:] == [7]


@quick
@given(st.sampled_from(SMALL), st.data())
def test_a_damaged_report_gives_findings_or_a_message(report, data):
    start = data.draw(st.integers(0, len(report)))
    damaged = report[:start] + data.draw(st.binary(max_size=4)) + report[start + data.draw(st.integers(0, 200)) :]
    with suppress(InputError):
        found = findings(damaged)
        assert msgspec.json.decode(msgspec.json.encode(found), type=list[Finding]) == found
        assert all(state.frames for each in found for state in each.states)
