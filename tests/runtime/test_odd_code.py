"""With every kind of probe on every line of unusual C and C++, the IR is valid and the program does what it did."""

from pathlib import Path

import pytest

from analyzers.checks import Measure
from analyzers.errors import AuditError
from fuzzcore.build.instrument import flag, rewriting
from fuzzcore.build.llvm import connect
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.engine.layout import Outcome, Task
from tests.method.lab import Lab, bug
from tests.support import ROOT

BUILD = """set -e
$CC $CFLAGS -w -c odd.c
$CC $CFLAGS -w -c -std=gnu89 -fno-builtin old_style.c
$CXX $CXXFLAGS -w -std=c++20 odd.cc odd.o old_style.o $LIB_FUZZING_ENGINE -o fuzz
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    sources, bugs = {}, {"resumed": bug("out-of-bounds", "resumed")}
    for file in ("odd.c", "old_style.c", "odd.cc"):
        lines = (ROOT / "tests/data/runtime" / file).read_text().splitlines()
        sources[file] = "".join(f"{line} //@{file}:{number}\n" for number, line in enumerate(lines, 1))
        for line in (f"{file}:{number + 1}" for number in range(len(lines))):
            bugs |= {f"{kind} {line}": bug(kind, line) for kind in ("any", "uninitialized", "stack-exhaustion")}
            bugs[f"leak {line}"] = bug("leak", line, allocate=line)
    return Lab(tmp_path_factory.mktemp("odd"), sources, bugs, BUILD)


def test_the_program_passes_its_own_checks_with_every_probe_armed(lab):
    with lab.session() as session:
        session.shared["passive"] = 1
        armed = session.shared["focus"]["armed"]
        armed["sites"] = armed["arrivals"] = armed["locals"] = armed["fill"] = 1
        assert session.run(b"abc", b"abc", task=Task.TRACE).outcome.tolist() == [Outcome.DONE] * 2
        assert session.run(b"ab").outcome.tolist() == [Outcome.CRASH]
        assert (session.shared["hits"] > 0).sum() > 0.8 * len(lab.plan.lines)


def test_a_run_is_not_cut_before_it_resumes_a_coroutine(lab):
    with lab.session("resumed") as session:
        assert session.run(b"abc").reached.tolist() == [1]


def test_every_value_can_be_flagged_for_msan(lab, tmp_path):
    for unit, about in enumerate(lab.program.units):
        with rewriting(connect(Toolchain.find()), Path(lab.build.units[about.digest]), tmp_path / "out.bc") as emit:
            for number, function in enumerate(lab.program.functions):
                if unit in function.units:
                    own = [c for c in lab.plan.checks if c.op[0] == number and c.measure == Measure.VALUE]
                    flag(emit, function, enumerate(own))
        assert b"__vf_flagged" in (tmp_path / "out.bc").read_bytes()


def test_broken_ir_is_refused(lab, tmp_path):
    unit = Path(next(iter(lab.build.units.values())))
    refusal = pytest.raises(AuditError, match="terminator")
    with refusal, rewriting(connect(Toolchain.find()), unit, tmp_path / "out.bc") as emit:
        function = next(f for f in emit.llvm.functions(emit.module) if not emit.c.LLVMIsDeclaration(f))
        emit.c.LLVMAppendBasicBlockInContext(emit.context, function, b"")


def test_a_loop_is_not_inlined_into_each_of_hundreds_of_calls(tmp_path):
    source = f"""char out[64];
    static void put(int count) {{
        while (count--) out[count] = 1; //@put
    }}
    int LLVMFuzzerTestOneInput(const char *data, unsigned long size) {{
        {"put(size & 7);" * 300}
        return 0;
    }}"""
    lab = Lab(tmp_path, {"fuzz.c": source}, {"put": bug("division-by-zero", "put")})
    toolchain = Toolchain.find()
    assert b" t put\n" in toolchain.run([toolchain.tool("llvm-nm"), lab.build.harnesses[0].path])
