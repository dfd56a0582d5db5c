"""However a unit reaches a program, relinking puts its replacement there."""

import shlex
from pathlib import Path

import pytest

from fuzzcore.build.model import BuildError
from fuzzcore.build.relink import relink
from fuzzcore.build.toolchain import Toolchain
from tests.building.support import WORDY, build, printed, recompiled, relink_with_new_word

COMPILE = "$CC -fPIC -c main.c word.c && "
WAYS = {
    "one command": "$CC main.c word.c -o prog",
    "no output name": "$CC main.c word.c && mv a.out prog",
    "static archive": COMPILE + "ar rcs libw.a word.o && $CC main.o -L. -lw -o prog",
    "thin archive": COMPILE + "mkdir d && ar rcsT d/libw.a word.o && $CC main.o d/libw.a -o prog",
    "thin archive of absolute paths": COMPILE + "ar rcsT libw.a $PWD/word.o && $CC main.o libw.a -o prog",
    "whole archive": COMPILE + "ar rcs w.a *.o && $CC -Wl,--whole-archive w.a -o prog -Wl,--no-whole-archive",
    "deleted objects": COMPILE + "$CC main.o word.o -o prog && rm *.o",
    "shared library": COMPILE + "$CC -shared -Wl,-soname,libw.so word.o -o libw.so && $CC main.o -L. -lw -o prog",
    "library by relative path": COMPILE + "mkdir d && $CC -shared word.o -o d/w.so && $CC main.o d/w.so -o prog",
    "moved library": COMPILE + "$CC -shared word.o -o libw.so && $CC main.o -L. -lw -o $OUT/prog && mv libw.so $OUT",
    "version script": COMPILE
    + "echo 'V { global: word; absent; local: *; };' > map"
    + " && $CC -shared -Wl,--version-script=map,--no-undefined word.o -o libw.so && $CC main.o -L. -lw -o prog",
    "nested partial links": COMPILE + "ld -r word.o -o a.o && $CC -r a.o main.o -o b.o && $CC b.o -o prog",
    "partial link by another linker": COMPILE + "$(PATH=/usr/bin command -v ld) -r *.o -o all && $CC all -o prog",
    "response files": "echo '-s -flto \"word.c\" @more' > args && echo main.c -o prog > more && $CC @args",
    "static": "$CC -static main.c word.c -o prog",
    "link-time optimization": "$CC -flto -c *.c && ar rcs w.a word.o && $CC -flto main.o w.a -o prog",
    "garbage collection": "$CC -ffunction-sections -Wl,--gc-sections,-s,-Map=map main.c word.c -o prog",
    "stripped behind our back": "$CC main.c word.c -o prog && $(PATH=/usr/bin command -v strip) prog",
    "names with spaces": 'mkdir "a b" && $CC -c word.c -o "a b/it\'s.o" && $CC main.c "a b/it\'s.o" -o prog',
    "flags of GCC": "gcc -fno-tree-loop-distribute-patterns -Wlogical-op -Werror main.c word.c -o prog",
}


@pytest.mark.parametrize("command", WAYS.values(), ids=WAYS)
def test_a_unit_is_replaced(tmp_path, command):
    made = build(tmp_path, WORDY, command)
    assert set(made.harnesses[0].units) == set(made.units) and len(made.units) == 2
    assert made.harnesses[0].prebuilt == ()
    assert printed(made) == "OLD"
    assert printed(relink_with_new_word(made)) == "NEW"


def test_each_relink_starts_from_the_original_link(tmp_path):
    made = build(tmp_path, WORDY, WAYS["shared library"])
    assert [printed(relink_with_new_word(made, word)) for word in ("ONE", "TWO")] == ["ONE", "TWO"]
    relink(made, Toolchain.find(), {}, [])
    assert printed(made) == "OLD"


def test_members_of_one_name_are_each_replaced(tmp_path):
    files = {
        "main.c": '#include <stdio.h>\nchar *a(), *b();\nint main() { printf("%s %s", a(), b()); }',
        "a/a_long_name_for_util.c": 'char *a() { return "a OLD"; }',
        "b/a_long_name_for_util.c": 'char *b() { return "b OLD"; }',
    }
    command = "for d in a b; do (cd $d; $CC -c *.c); done; ar qcs lib.a a/*.o b/*.o && $CC main.c lib.a -o prog"
    assert printed(relink_with_new_word(build(tmp_path, files, command))) == "a NEW b NEW"


@pytest.mark.parametrize("bundle", ["ar rcs both", "ld -r -o both"])
def test_assembly_beside_a_unit_stays(tmp_path, bundle):
    files = {
        "main.c": '#include <stdio.h>\nextern char text[], *word();\nint main() { printf("%s%s", text, word()); }',
        "word.c": WORDY["word.c"],
        "text.S": '.data\n.globl text\ntext: .asciz "OLD"\n',
    }
    made = build(tmp_path, files, f"$CC -c word.c text.S && {bundle} word.o text.o && $CC main.c both -o prog")
    assert printed(relink_with_new_word(made)) == "OLDNEW"
    assert made.harnesses[0].prebuilt == ()


def test_a_unit_recompiles_with_what_its_ir_does_not_hold(tmp_path):
    files = {
        "main.c": r"""#include <stdio.h>
            __asm__(".data\nblob: .incbin \"blob.txt\"\n.byte 0\n.text");
            extern char blob[] __attribute__((visibility("hidden")));
            void absent(void);
            void dead(void) { absent(); }
            int main() { puts(blob); }""",
        "blob.txt": "OLD",
    }
    made = build(tmp_path, files, "$CC -ffunction-sections -Wl,--gc-sections main.c -o prog")
    assert printed(relink_with_new_word(made)) == "NEW"


def test_data_that_assembly_finds_through_an_include_folder_still_builds(tmp_path):
    word = r"""__asm__(".data\n.globl blob\nblob: .incbin \"blob.txt\"\n.byte 0\n.text");
        extern char blob[]; char *word(void) { return blob; }"""
    made = build(tmp_path, WORDY | {"word.c": word, "data/blob.txt": "data"}, "$CC -Idata main.c word.c -o prog")
    assert printed(relink_with_new_word(made)) == "data"


def test_a_library_may_call_the_runtime_despite_no_undefined(tmp_path):
    made, toolchain = build(tmp_path, WORDY, WAYS["version script"]), Toolchain.find()
    sources = {
        "caller": "char *__vf_word(void); char *word(void) { return __vf_word(); }",
        "runtime": """int __real_main(void); char *__vf_word(void) { return "from the runtime"; }
            double cbrt(double); int __wrap_main(int count) { return __real_main() + (int)cbrt(count - 1); }""",
    }
    for name, text in sources.items():
        toolchain.run([*toolchain.clang, "-fPIC", "-xc", "-c", "-", "-o", tmp_path / name], input=text.encode())
    in_library = made.harnesses[0].units[-1]
    args = [str(tmp_path / "runtime"), "--wrap=main", "--export-dynamic-symbol=__vf_*", "-lm"]
    relink(made, toolchain, {in_library: tmp_path / "caller"}, args, ["-z", "undefs"])
    assert printed(made) == "from the runtime"


def test_a_unit_that_cannot_be_replaced_fails_the_relink_and_leaves_the_program(tmp_path):
    script = f"echo INPUT {shlex.quote('(')}$PWD/word.o{shlex.quote(')')} > libw.so"
    made = build(tmp_path, WORDY, COMPILE + script + " && $CC main.o -L. -lw -o prog")
    before = Path(made.harnesses[0].path).read_bytes()
    with pytest.raises(BuildError, match="1 of the units in prog cannot be replaced"):
        relink(made, Toolchain.find(), recompiled(made), [])
    assert Path(made.harnesses[0].path).read_bytes() == before
