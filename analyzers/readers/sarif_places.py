"""Locations in a SARIF run (2.1.0, sections 3.4, 3.28 to 3.33, 3.38).

Reading one also rewrites it, so that it needs no index into the rest of its run.
"""

import re
from urllib.parse import quote, unquote

from analyzers.model import Frame
from analyzers.readers.documents import Json, Lazy, as_list, as_object, as_objects, as_text, item_at, parse
from analyzers.readers.lines import position

_ABSOLUTE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|[/\\]")
_FILE_SCHEME = re.compile(r"^file:(?://(?:localhost)?(?=/)|//(?=[A-Za-z]:))?", re.IGNORECASE)
_DRIVE = re.compile(r"^/(?=[A-Za-z]:)")
_FUNCTION_KINDS = (None, "function", "member")
_NOWHERE = Frame()


class Places:
    def __init__(self, run: Lazy) -> None:
        self._artifacts = as_list(parse(run.get("artifacts")))
        self._bases = as_object(parse(run.get("originalUriBaseIds")))
        self._logical = as_list(parse(run.get("logicalLocations")))
        self._steps = as_list(parse(run.get("threadFlowLocations")))
        self._resolved: dict[tuple[str, str], tuple[str, str, str | None]] = {}

    def frame(self, location: Json) -> Frame:
        """The location's function and the start of its region."""
        function = self._function(location) if "logicalLocations" in location else None
        physical = location.get("physicalLocation")
        if type(physical) is not dict:
            return Frame(function) if function else _NOWHERE
        file = self._file(physical.get("artifactLocation") or physical.get("fileLocation"))
        region = physical.get("region")
        line = position(region.get("startLine")) if type(region) is dict else None
        return Frame(function, file, line, position(region.get("startColumn")) if region and line else None)

    def step(self, step: Json) -> Json:
        """A step, merged with the shared one that it refers to. What the step itself says wins."""
        if "index" in step:
            for key, shared in item_at(self._steps, step.pop("index")).items():
                if key != "index":
                    local = step.setdefault(key, shared)
                    if local is not shared and type(local) is dict and type(shared) is dict:
                        step[key] = shared | local
        return step

    def resolve_within(self, value: object) -> None:
        """Rewrites the locations in a part of a result that is carried along but not read."""
        if type(value) is list:
            for item in value:
                self.resolve_within(item)
        elif type(value) is dict:
            for key, item in value.items():
                if key in ("artifactLocation", "analysisTarget"):
                    self._file(item)
                elif key == "logicalLocations":
                    self._function(value)
                elif key == "threadFlows":
                    threads = as_objects(item)
                    self.resolve_within([self.step(s) for t in threads for s in as_objects(t.get("locations"))])
                elif key != "properties":
                    self.resolve_within(item)

    def _function(self, location: Json) -> str | None:
        names = []
        for logical in as_objects(location["logicalLocations"]):
            logical.update(item_at(self._logical, logical.get("index")) | logical)
            logical.pop("index", None)
            logical.pop("parentIndex", None)
            if logical.get("kind") in _FUNCTION_KINDS:
                names.append(as_text(logical.get("fullyQualifiedName") or logical.get("name")).removesuffix("()"))
        return next(filter(None, names), None)

    def _file(self, artifact: object) -> str | None:
        if type(artifact) is not dict:
            return None
        index = artifact.pop("index", None)
        named = artifact if "uri" in artifact else as_object(item_at(self._artifacts, index).get("location"))
        uri, base = named.get("uri"), named.get("uriBaseId", "")
        if type(uri) is not str:
            return None
        key = (uri, base if type(base) is str else "")
        if key not in self._resolved:
            self._resolved[key] = self._resolve(*key)
        artifact["uri"], open_base, path = self._resolved[key]
        if open_base:
            artifact["uriBaseId"] = open_base
        elif base:
            artifact.pop("uriBaseId", None)
        return path

    def _resolve(self, uri: str, base: str) -> tuple[str, str, str | None]:
        """The URI under its chain of bases, the base at which the chain ends undefined, and the path."""
        seen = set()
        while not _ABSOLUTE.match(uri):
            seen.add(base)
            defined = self._bases.get(base)
            prefix = as_text(as_object(defined).get("uri", defined))
            if not prefix:
                break
            uri, base = prefix.removesuffix("/") + "/" + uri, as_text(as_object(defined).get("uriBaseId"))
            if base in seen:
                base = ""
                break
        path = _DRIVE.sub("", unquote(_FILE_SCHEME.sub("", uri)))
        # Infer writes `file:relative/path`, and the file's absolute path where a base's name belongs.
        if base.startswith("/") and base.endswith(f"/{path}"):
            uri, path = f"file://{quote(base)}", base
        return uri, "" if _ABSOLUTE.match(uri) else base, path or None


def with_region(frame: Frame, location: Json) -> tuple[Frame, str]:
    """The frame with the end of its region, and the source text that the location quotes."""
    physical = as_object(location.get("physicalLocation"))
    region = as_object(physical.get("region"))
    snippet = as_text(as_object(region.get("snippet")).get("text"))
    if frame.line is None:
        return frame, snippet
    if not snippet and (context := as_object(physical.get("contextRegion"))):
        lines = as_text(as_object(context.get("snippet")).get("text")).split("\n")
        offset = frame.line - (position(context.get("startLine")) or frame.line)
        snippet = lines[offset] if 0 <= offset < len(lines) else ""
    end_line, end_column = position(region.get("endLine")), position(region.get("endColumn"))
    if end_line and end_line < frame.line:
        end_line = end_column = None
    return Frame(frame.function, frame.file, frame.line, frame.column, end_line, end_column), snippet
