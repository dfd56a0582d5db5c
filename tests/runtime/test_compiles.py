"""The whole C runtime compiles without a warning."""

from fuzzcore import sandbox
from fuzzcore.build import runtime
from fuzzcore.build.toolchain import RUNTIME_SOURCES, Toolchain
from fuzzcore.engine import layout
from tests.runtime.support import STRICT


def test_every_source_is_clean_under_wall_and_wextra(tmp_path):
    header = tmp_path / "layout.h"
    header.write_text(layout.header(layout.sizes(None)))
    toolchain = Toolchain.find()
    flags = [flag for flag in runtime.FLAGS if flag != "-c"]
    sources = [RUNTIME_SOURCES / f"{name}.c" for name in {*runtime.FUZZING, *runtime.SANITIZED, "inline"}]
    assert toolchain.run([*toolchain.clang, *flags, *STRICT, "-include", header, "-fsyntax-only", *sources]) == b""
    others = {"confine.c": sandbox.LAUNCHER_FLAGS, "redirect.c": sandbox.REDIRECT_FLAGS}
    for name in sorted(path.name for path in set(RUNTIME_SOURCES.glob("*.c")) - set(sources)):
        own = others.get(name, ())
        checking = [*own, *STRICT, "-Qunused-arguments", "-fsyntax-only"]
        assert toolchain.run([*toolchain.clang, *checking, RUNTIME_SOURCES / name]) == b""
