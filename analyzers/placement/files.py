"""Decides which compiled file a frame means. Two files of one name are told apart by functions, or not at all."""

import posixpath
from collections.abc import Sequence

from analyzers.model import Finding, Frame, Origin
from analyzers.paths import PathIndex
from analyzers.placement.code import Code

# A note names this many of the files that a path could be.
_FILES_SHOWN = 4


class Absent(Exception):
    """A frame has no code in this build. The message is the note that says why."""


class Files:
    def __init__(self, code: Code, tree: Sequence[str]) -> None:
        self._code = code
        self._paths = PathIndex([*tree, *code.program.files])
        self._root = posixpath.commonpath([posixpath.dirname(file) for file in tree]) if tree else "/"

    def candidates(self, finding: Finding, reported: str) -> tuple[str, ...]:
        """The files, compiled or not, that a path can be. At least one is compiled."""
        files = self._paths.candidates(reported)
        # A dump's path may be a base name or relative to any folder. Other reports start at the tree's root.
        from_root = posixpath.normpath(posixpath.join(self._root, reported))
        if from_root in files and finding.origin != Origin.DUMP:
            files = (from_root,)
        if not files:
            raise Absent(f"The file {reported} is unknown: neither the source tree nor the build has one of that name.")
        if not any(file in self._code.file_ids for file in files):
            raise Absent(f"The file {self._shown(files[0])} is not compiled in this build.")
        return files

    def resolve(self, finding: Finding, frames: Sequence[Frame], depth: int) -> str:
        """The file of one of a state's frames."""
        frame, code = frames[depth], self._code
        files: Sequence[str]
        if frame.file and (frame.line or not code.named(frame.function)):
            files = self.candidates(finding, frame.file)
        else:
            files = self._homes(frame)
        if not files:
            library = f", which is in {posixpath.basename(frame.module)}," if frame.module else ""
            raise Absent(f"The function {frame.function}{library} is not compiled in this build.")
        for evidence in (self._defines, self._holds_line, self._adjoins, self._defines_others):
            if len(files) > 1:
                files = [file for file in files if evidence(file, finding, frames, depth)] or files
        if len(files) > 1:
            raise self.ambiguity(frame.file or frame.function or "", files)
        if doubt := self._namesake(files[0], finding, frames, depth):
            raise Absent(f"The file {frame.file} is not compiled: {self._shown(files[0])} {doubt}.")
        return files[0]

    def _namesake(self, file: str, finding: Finding, frames: Sequence[Frame], depth: int) -> str:
        """Why a path that shares only its base name with `file` is another file, if it is."""
        frame = frames[depth]
        reported = posixpath.normpath((frame.file or "").replace("\\", "/"))
        folder, own = (posixpath.basename(posixpath.dirname(path)).casefold() for path in (reported, file))
        if folder in ("", "..", own):
            return ""
        name = frame.function or ""
        # A name with an underscore first may be one that a compiler gave.
        if name.isidentifier() and not name.startswith("_") and not self._code.named(name):
            return f"has no {name}"
        # The tree's root, and a library installed outside it, go by other names on other machines.
        is_nested = file.startswith(self._root + "/") and "/" in self._shown(file)
        is_renamed = folder.startswith(own) or own.startswith(folder)
        if is_nested and not (name or is_renamed or self._defines_others(file, finding, frames, depth)):
            return "is in another folder, and the report names no function in it"
        return ""

    def _homes(self, frame: Frame) -> list[str]:
        """Where a frame's function is defined. Without debug information its file is the unit's, not the header's."""
        program, given = self._code.program, self._paths.candidates(frame.file or "")
        homes = {
            program.files[function.file]
            for function in (program.functions[at] for at in self._code.named(frame.function))
            for file in (function.file, *(program.units[unit].file for unit in function.units))
            if not frame.file or program.files[file] in given
        }
        return sorted(homes)

    def ambiguity(self, reported: str, files: Sequence[str]) -> Absent:
        shown = [self._shown(file) for file in files[:_FILES_SHOWN]] + ["another"] * (len(files) > _FILES_SHOWN)
        return Absent(f"The report's {reported} is ambiguous: it may be {' or '.join(shown)}.")

    def _shown(self, file: str) -> str:
        return file.removeprefix(self._root + "/")

    def _defines(self, file: str, _: Finding, frames: Sequence[Frame], depth: int) -> bool:
        return bool(self._code.named(frames[depth].function, file))

    def _holds_line(self, file: str, _: Finding, frames: Sequence[Frame], depth: int) -> bool:
        return not self._functions_at(file, frames[depth]).isdisjoint(self._code.named(frames[depth].function))

    def _adjoins(self, file: str, _: Finding, frames: Sequence[Frame], depth: int) -> bool:
        """The line calls the next frame's function, or the frame before calls the function that holds the line."""
        code, frame = self._code, frames[depth]
        inner = {number for callee in frames[depth + 1 : depth + 2] for number in code.named(callee.function)}
        if inner & self._called_at(file, frame):
            return True
        caller = frames[depth - 1] if depth else Frame()
        sure = self._paths.candidates(caller.file or "")
        return len(sure) == 1 and bool(self._called_at(sure[0], caller) & self._functions_at(file, frame))

    def _defines_others(self, file: str, finding: Finding, frames: Sequence[Frame], depth: int) -> bool:
        """Every function that the finding names under the same path is in this file."""
        others = (other for state in finding.states for other in state.frames if other.file == frames[depth].file)
        names = [other.function for other in others if other.function]
        return bool(names) and all(self._code.named(name, file) for name in names)

    def _functions_at(self, file: str, frame: Frame) -> set[int]:
        return {function for function, _ in self._code.refs_on(file, frame.line or -1)}

    def _called_at(self, file: str, frame: Frame) -> set[int]:
        return {callee for ref in self._code.refs_on(file, frame.line or -1) for callee in self._code.callees(ref)}
