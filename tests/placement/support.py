"""Findings placed in small compiled programs, and the text at which a crash would count for them."""

from pathlib import Path

from analyzers.locate import locate
from analyzers.model import BugClass, Finding, Frame, Origin, Role, State
from tests.support import program_of, write_files


def finding(*frames, bug_class=BugClass.OUT_OF_BOUNDS, earlier=(), role=Role.USE, tool="clang", message="", **rest):
    own = frames[-1] if frames else Frame()
    states = (*earlier, State(role, frames)) if frames else ()
    return Finding(
        "id", "report", tool, rest.pop("rule", "rule"), bug_class, own.file, own.line, message, states, **rest
    )


def dump(*frames, **rest):
    return finding(*frames, **{"tool": "ASan", "origin": Origin.DUMP} | rest)


class Build:
    def __init__(self, folder, sources, uncompiled=None, flags=()):
        self.folder, self.sources = folder, sources
        write_files(folder, uncompiled or {})
        self.program = program_of(folder, sources, flags)
        self.tree = [str(path) for path in folder.rglob("*") if path.is_file()]

    def read(self, file):
        assert file in self.program.files
        return Path(file).read_bytes()

    def locate(self, found):
        (target,) = locate([found], self.program, self.tree, self.read)
        assert target.finding == found
        return target

    def at(self, text, over=None, function=None, file=None):
        """A frame on the first line that holds `text`. In `over`, «» mark a range and a lone « a point."""
        file = file or next(iter(self.sources))
        number, line = next((n, line) for n, line in enumerate(self.sources[file].split("\n"), 1) if text in line)
        if over is None:
            return Frame(function, file, number)
        start = line.index(over.replace("«", "").replace("»", "")) + 1
        end = start + over.index("»") - 1 if "»" in over else None
        return Frame(function, file, number, start + over.index("«"), None, end)

    def ops(self, place):
        return [self.program.functions[function].ops[position] for function, position in place.ops]

    def lines(self, place):
        return sorted({op.line for op in self.ops(place)})

    def text(self, place):
        """What the spans cover, in the order of the source."""
        return [
            Path(span.file).read_bytes().split(b"\n")[span.line - 1][span.column - 1 : span.end_column].decode()
            for span in sorted(place.spans, key=lambda span: (span.file, span.line, span.column))
        ]


def own(target):
    assert target.states, target.note
    return target.states[-1].places[-1]
