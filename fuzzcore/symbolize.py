"""Gives names and source lines to the frames that a sanitizer printed as `(module+0xoffset)`."""

import json
import os
import select
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from analyzers.readers.sanitizer_frames import FRAME, Code, split_code

# The first question about a binary loads its debug information, which takes seconds for a large one.
ANSWER_SECONDS = 30.0
# After this many hangs or deaths the symbolizer is not started again, and frames stay as they were printed.
MAX_FAILURES = 3

Locator = Callable[[Code], str | None]


def unsymbolized(text: str) -> list[Code]:
    """The frames of a text that have neither a name nor a source line."""
    frames = filter(None, map(FRAME.search, text.split("\n")))
    return [code for frame in frames if (code := _bare_code(frame["body"] or ""))]


def _bare_code(body: str) -> Code | None:
    name, code = split_code(body.rstrip())
    return None if name else code


class Symbolizer:
    """One llvm-symbolizer, started at the first question, and its answers so far.

    The sanitizer has already stepped back from each return address to its call, so offsets are used as printed.
    """

    def __init__(self, path_to_llvm_symbolizer: str | Path, timeout: float = ANSWER_SECONDS) -> None:
        self._command = [os.fspath(path_to_llvm_symbolizer), "--output-style=JSON", "--inlines", "--no-debuginfod"]
        # Unpacking libc's separate debug information takes longer than all else, for frames that are skipped anyway.
        self._command.append(f"--debug-file-directory={os.devnull}")
        self._timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._answers: dict[tuple[str, Code], list[str]] = {}
        self._failures = 0
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError), process:  # closes the pipes and waits
                pass

    def prepare(self, binary: str, symbols: Iterable[str]) -> None:
        """Load the debug information of these functions now, so that the first report does not wait for it."""
        for symbol in symbols:
            self._ask(binary, symbol)

    def symbolize(self, text: str, locate: Locator = lambda code: code.module) -> str:
        """The text as the sanitizer would have printed it. `locate` says where a module's file is now, if anywhere."""
        lines: list[str] = []
        added = 0  # inlined frames so far in this stack
        for line in text.split("\n"):
            frame = FRAME.search(line)
            if not frame:
                lines.append(line)
                continue
            number, body = int(frame["number"]), (frame["body"] or "").rstrip()
            added = added if number else 0
            code = _bare_code(body)
            binary = locate(code) if code else None
            bodies = self._describe(binary, code) if binary and code else []
            margin, address = line[: frame.start()], frame["address"]
            if bodies or added:
                for inlined, described in enumerate(bodies or [body]):
                    lines.append(f"{margin}#{number + added + inlined} {address} {described}")
                added += max(len(bodies) - 1, 0)
            else:
                lines.append(line)
        return "\n".join(lines)

    def _describe(self, binary: str, code: Code) -> list[str]:
        """What follows the address in each frame of one instruction, innermost first."""
        with self._lock:
            if (binary, code) not in self._answers:
                bodies = [_body(symbol, code) for symbol in self._ask(binary, hex(code.offset))]
                self._answers[binary, code] = bodies if all(bodies) else []
            return self._answers[binary, code]

    def _ask(self, binary: str, where: str) -> list[dict[str, Any]]:
        quote = next((quote for quote in "\"'" if quote not in binary), None)
        if quote is None or not os.path.isfile(binary):
            return []
        while self._failures < MAX_FAILURES:
            try:
                answer = self._exchange(os.fsencode(f"CODE {quote}{binary}{quote} {where}\n"))
                return list(json.loads(answer).get("Symbol", ()))
            except (OSError, ValueError):
                self._failures += 1
                self.close()
        return []

    def _exchange(self, question: bytes) -> bytes:
        if self._process is None:
            pipe = subprocess.PIPE
            environment = {name: value for name, value in os.environ.items() if name != "LLVM_SYMBOLIZER_OPTS"}
            self._process = subprocess.Popen(
                self._command, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
            )
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(question)
        deadline = time.monotonic() + self._timeout
        output = select.poll()
        output.register(self._process.stdout, select.POLLIN)
        answer = b""
        while not answer.endswith(b"\n"):
            left = deadline - time.monotonic()
            if left <= 0 or not output.poll(left * 1000):
                raise TimeoutError
            if not (chunk := os.read(self._process.stdout.fileno(), 1 << 16)):
                raise BrokenPipeError
            answer += chunk
        return answer


def _body(symbol: dict[str, Any], code: Code) -> str:
    """Empty where nothing is known about the instruction."""
    function, file = symbol.get("FunctionName"), symbol.get("FileName")
    if file:
        numbers = (symbol["Line"], symbol.get("Column")) if symbol.get("Line") else ()
        place = ":".join([file.removeprefix("./"), *(str(number) for number in numbers if number)])
    else:
        place = f"({code.module}+{code.offset:#x})" + (f" (BuildId: {code.build_id})" if code.build_id else "")
    if not function:
        return place if file else ""
    for prefix in ("___interceptor_", "__interceptor_trampoline_", "__interceptor_"):
        function = function.removeprefix(prefix)
    return f"in {function} {place}"
