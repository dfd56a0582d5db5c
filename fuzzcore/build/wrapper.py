"""What the compiler and linker wrappers share: their settings, response files, and the keeping of units.

A build starts the wrappers thousands of times, with `python -I -S`. They import only quick parts of the standard
library (not `re`, `json`, `pathlib`, `subprocess` or `typing`), and nothing from site-packages.
"""

import marshal
import os

from fuzzcore.build import marks

# How build systems name the throw-away programs with which they test the compiler.
PROBE_FILES = ("conftest", "cmTC_", "CMakeCCompilerId", "CMakeCXXCompilerId")
PROBE_FOLDERS = ("/CMakeFiles/CMakeScratch/", "/CMakeFiles/CMakeTmp/", "/CompilerIdC", "/meson-private/")
# The compiler wrapper tells the linker wrapper, through clang, about the units that one command compiles and links.
CODEGEN_VARIABLE = "VOUCHFUZZ_CODEGEN"
# Deep enough for any build, and an end for a response file that names itself.
MAX_RESPONSE_DEPTH = 16
# Linux takes at least 128 KiB of arguments and environment together.
MAX_COMMAND_LENGTH = 64 * 1024


class Settings:
    """What `capture` tells the wrappers of one build."""

    root: str
    compilers: dict[str, list[str]]
    linker: str
    linker_wrapper: str
    flags: list[str]
    unavailable: list[str]
    engine: str
    units: str
    links: str
    headers: str
    temporary: str

    def save(self, path: str) -> None:
        write_file(path, marshal.dumps(vars(self)))

    @staticmethod
    def load(path: str) -> "Settings":
        settings = Settings()
        vars(settings).update(marshal.loads(read_file(path)))
        return settings


def read_file(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def write_file(path: str, data: bytes) -> None:
    """Write atomically: parallel compilers can make the same unit."""
    draft = f"{path}.{os.getpid()}.tmp"
    with open(draft, "wb") as file:
        file.write(data)
    os.replace(draft, path)


def expand(args: list[str], depth: int = 0) -> list[str]:
    """`args`, with each response file replaced by its words."""
    words = []
    for arg in args:
        if arg.startswith("@") and os.path.isfile(arg[1:]) and depth < MAX_RESPONSE_DEPTH:
            words += expand(split_response(os.fsdecode(read_file(arg[1:]))), depth + 1)
        else:
            words.append(arg)
    return words


def split_response(text: str) -> list[str]:
    """The words of a response file, as GCC reads them: a backslash escapes inside either kind of quotes."""
    words, word, quote = [], "", ""
    characters = iter(text)
    for character in characters:
        if character == "\\":
            word += next(characters, "")
        elif character == quote:
            quote = ""
        elif not quote and character in "'\"":
            quote = character
        elif not quote and character in " \t\r\n":
            words.append(word)
            word = ""
        else:
            word += character
    return list(filter(None, [*words, word]))


def join_response(args: list[str]) -> bytes:
    return os.fsencode("".join('"' + arg.replace("\\", "\\\\").replace('"', '\\"') + '"\n' for arg in args))


def output_of(args: list[str]) -> str | None:
    """The value of the last -o."""
    output = None
    for previous, arg in zip(["", *args], args, strict=False):
        if previous in ("-o", "--output"):
            output = arg
        elif arg.startswith("--output="):
            output = arg.partition("=")[2]
        elif arg.startswith("-o") and len(arg) > 2 and previous not in ("-Xlinker", "-Xclang", "-mllvm"):
            output = arg[2:]
    return output


def is_probe(settings: Settings, args: list[str]) -> bool:
    """Whether a build system is testing the compiler, and so must get the answer that a plain compiler would give."""
    output = output_of(args) or ""
    places = [os.getcwd().removeprefix(settings.root) + "/", "/" + output.removeprefix(settings.root)]
    return (
        output == os.devnull
        or any(folder in place for folder in PROBE_FOLDERS for place in places)
        or any(os.path.basename(arg).startswith(PROBE_FILES) for arg in args)
    )


def run(settings: Settings, command: list[str], args: list[str], errors: int = 2) -> int:
    """Run a tool with its standard error on the descriptor `errors`, and return its status as a shell would."""
    if sum(map(len, args)) > MAX_COMMAND_LENGTH:
        response = os.path.join(settings.temporary, f"{os.getpid()}.rsp")
        write_file(response, join_response(args))
        args = ["@" + response]
    pid = os.posix_spawn(command[0], command + args, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, errors, 2)])
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return status if status >= 0 else 128 - status


def keep_unit(settings: Settings, path: str, codegen: bytes) -> None:
    """If `path` is an object with embedded bitcode, store the bitcode as a unit and leave its mark instead."""
    if not os.path.isfile(path):
        return
    with open(path, "rb") as file:
        if not marks.is_object(start := file.read(64)):
            return
        data = start + file.read()
    if bitcode := marks.section(data, marks.BITCODE):
        import hashlib  # 3 ms that most links and all probes need not pay

        unit = hashlib.sha256(bitcode).hexdigest()[: marks.MARK_LENGTH]
        write_file(os.path.join(settings.units, f"{unit}.flags"), codegen)
        write_file(os.path.join(settings.units, f"{unit}.bc"), bitcode)
        write_file(path, marks.write(data, marks.BITCODE, [unit]))
