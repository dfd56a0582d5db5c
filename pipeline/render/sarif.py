"""`verdicts.sarif`: every reported result with its verdict, within the rules of GitHub code scanning."""

import functools
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import attr
import msgspec
import sarif_om as om
from msgspec import Raw

from analyzers.evidence import Status
from analyzers.model import Finding, Frame, State
from analyzers.paths import PathIndex
from pipeline.render import sarif_parts as parts
from pipeline.render import statuses
from pipeline.render.text import visible
from pipeline.verdicts import History, Verdict, Verdicts

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
SOURCE_ROOT, OUT_ROOT = "%SRCROOT%", "%OUTROOT%"
# GitHub refuses a file that is past any of these.
MAX_GZIPPED_BYTES = 10_000_000
MAX_RESULTS_A_RUN = 25_000
MAX_STEPS = 10_000
MAX_LOCATIONS = 1_000
MAX_TAGS = 20

# GitHub shows `level` and ignores `kind`, `rank` and `baselineState`.
_LEVELS = {
    Status.VALIDATED: "error",
    Status.OTHER_PATH: "error",
    Status.REACHED: "warning",
    Status.NOT_REACHED: "warning",
    Status.UNREACHABLE: "warning",
    Status.NOT_BUILT: "warning",
    Status.NOT_OBSERVABLE: "note",
}
_BASELINES = {History.NEW: "new", History.UNCHANGED: "unchanged", History.FIXED: "updated"}
# SARIF reads [text](target) as a link. A number as the target is one of the result's own locations.
_LINK = re.compile(r"\](?=\((?!\d+\)))")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:")


def render(verdicts: Verdicts, findings: Mapping[str, Finding]) -> bytes:
    data = _Log(verdicts, findings, all_flows=True).encode()
    # The fastest level compresses least, so what fits by this measure fits when it is uploaded.
    if len(data) > MAX_GZIPPED_BYTES and len(zlib.compress(data, 1)) > MAX_GZIPPED_BYTES:
        data = _Log(verdicts, findings, all_flows=False).encode()
    return data


class _Log:
    def __init__(self, verdicts: Verdicts, findings: Mapping[str, Finding], all_flows: bool) -> None:
        self._audit = verdicts.audit
        self._findings = findings
        self._all_flows = all_flows
        self._rerun = statuses.is_rerun(verdicts)
        # `no_longer_reported` stays out, which is how GitHub learns that those findings are fixed.
        self._verdicts = verdicts.findings
        self._files = _Files(self._verdicts, findings)

    def encode(self) -> bytes:
        starts = range(0, len(self._verdicts) or 1, MAX_RESULTS_A_RUN)
        runs = [self._run(number, self._verdicts[at : at + MAX_RESULTS_A_RUN]) for number, at in enumerate(starts)]
        return _json(om.SarifLog(schema_uri=SCHEMA, version="2.1.0", runs=runs))

    def _run(self, number: int, verdicts: Sequence[Verdict]) -> om.Run:
        rules: dict[str, om.ReportingDescriptor] = {}
        for verdict in verdicts:
            if _rule_id(verdict) not in rules:
                rules[_rule_id(verdict)] = _rule(verdict, self._findings.get(verdict.id))
        indexes = {name: index for index, name in enumerate(rules)}
        cut = om.Message(text="To fit GitHub's size limit, only findings with a reproducer keep their flows.")
        return om.Run(
            tool=om.Tool(om.ToolComponent(name="vouchfuzz", version=self._audit.version, rules=list(rules.values()))),
            # GitHub takes two runs of one tool only in different categories.
            automation_details=om.RunAutomationDetails(id=f"vouchfuzz/part-{number + 1}/") if number else None,
            original_uri_base_ids={
                SOURCE_ROOT: om.ArtifactLocation(uri=Path(self._audit.source).absolute().as_uri().rstrip("/") + "/"),
                OUT_ROOT: om.ArtifactLocation(description=om.Message(text="The folder that holds this file.")),
            },
            invocations=[
                om.Invocation(
                    execution_successful=self._audit.ended != "interrupted",
                    tool_execution_notifications=None if self._all_flows else [om.Notification(message=cut)],
                )
            ],
            # Encoding each at once keeps only one result's objects in memory.
            results=[Raw(_json(self._result(v, indexes[_rule_id(v)]))) for v in verdicts],
        )

    def _result(self, verdict: Verdict, rule_index: int) -> om.Result:
        finding = self._findings.get(verdict.id)
        original = parts.read_result(finding.sarif_result) if finding else parts.Result()
        if not (self._all_flows or verdict.reproducer):
            original.code_flows = original.stacks = None
        elif finding and (not original.code_flows or len(original.steps()) > MAX_STEPS):
            original.code_flows = _flows(finding.states)
        first = _primary(verdict, original.locations or [])
        others = [location for location in original.locations or () if location is not first]
        for location in original.every_location():
            if location.physical_location and (artifact := location.physical_location.artifact_location):
                location.physical_location.artifact_location = self._files.reported(artifact.uri or "")
        # GitHub reads only the first location, and refuses a result without one.
        first.physical_location = first.physical_location or parts.Physical()
        first.physical_location.artifact_location = _artifact(verdict.file or verdict.report)
        related = _distinct([*(original.related_locations or ()), *others])
        return om.Result(
            rule_id=_rule_id(verdict),
            rule_index=rule_index,
            level=_LEVELS[verdict.status],
            message=om.Message(text=_message(verdict)),
            locations=[first],
            related_locations=related[: MAX_LOCATIONS - 1] or None,
            code_flows=original.code_flows,
            stacks=_distinct(original.stacks or ()) or None,
            taxa=_distinct(original.taxa or ()) or None,
            fingerprints={**(original.fingerprints or {}), "vouchfuzz/v1": verdict.id},
            partial_fingerprints={
                "primaryLocationLineHash": f"{verdict.id}:1",
                **(original.partial_fingerprints or {}),
            },
            baseline_state=_BASELINES[verdict.history] if self._rerun else None,
            attachments=[_attachment(verdict.reproducer)] if verdict.reproducer else None,
            properties={**_bag(original.properties), "vouchfuzz": _properties(verdict)},
        )


class _Files:
    """Moves the paths of the analyzer's machine into the source tree, as far as the verdicts show how."""

    def __init__(self, verdicts: Sequence[Verdict], findings: Mapping[str, Finding]) -> None:
        files = {verdict.file for verdict in verdicts if verdict.compiled}
        files |= {frame.file for verdict in verdicts for rung in verdict.evidence.ladder for frame in rung.frames}
        self._index = PathIndex(filter(None, files))
        # What stands before the source tree in reported paths, for files in which no finding lies.
        self._roots = {
            reported.removesuffix(verdict.file)
            for verdict in verdicts
            if verdict.compiled
            and verdict.file
            and verdict.id in findings
            and (reported := findings[verdict.id].file or "").endswith(f"/{verdict.file}")
        }
        self.reported = functools.cache(self._find)

    def _find(self, uri: str) -> Any:
        path = unquote(re.sub(r"^file:(//)?", "", uri), errors="surrogateescape")
        for root in sorted(self._roots, key=len, reverse=True):
            if path.startswith(root):
                return _artifact(path.removeprefix(root))
        # A shared base name is not enough: the index does not hold every file of the build.
        for file in self._index.candidates(uri):
            if f"/{path}".endswith(f"/{file.lstrip('/')}"):
                return _artifact(file)
        if _SCHEME.match(uri):
            return _encoded(om.ArtifactLocation(uri=quote(uri, safe="/:%", errors="backslashreplace")))
        return _artifact(path)


@functools.lru_cache(maxsize=4096)
def _artifact(file: str) -> Any:
    uri = quote(file.replace("\\", "/"), errors="backslashreplace")
    if uri.startswith("/"):
        return _encoded(om.ArtifactLocation(uri=f"file://{uri}"))
    return _encoded(om.ArtifactLocation(uri=uri, uri_base_id=SOURCE_ROOT))


def _primary(verdict: Verdict, locations: Sequence[parts.Location]) -> parts.Location:
    """The original location on the verdict's line, which Cppcheck puts last, or else a new one."""
    for location in locations:
        region = location.physical_location and location.physical_location.region
        if region and region.start_line == verdict.line:
            return location
    return parts.Location(physical_location=parts.Physical(parts.Artifact("."), parts.Region(verdict.line)))


def _flows(states: Sequence[State]) -> list[parts.Flow] | None:
    """The states as one flow: each call on the way down, then the step itself."""
    steps = [
        parts.Step(
            location=_location(frame, state.role if depth == len(state.frames) - 1 else f"call before {state.role}"),
            nesting_level=depth,
        )
        for state in states
        for depth, frame in enumerate(state.frames)
        if frame.file
    ]
    return [parts.Flow([parts.Thread(steps[-MAX_STEPS:])])] if len(steps) > 1 else None


def _location(frame: Frame, label: str) -> parts.Location:
    function = visible(frame.function or "")
    return parts.Location(
        physical_location=parts.Physical(
            parts.Artifact(quote(frame.file or "", errors="backslashreplace")),
            parts.Region(frame.line, frame.column, frame.end_line, frame.end_column),
        ),
        logical_locations=[parts.Logical(name=function, kind="function")] if function else None,
        message=parts.Message(_text(f"{label.capitalize()}, in {function}" if function else label.capitalize())),
    )


def _rule_id(verdict: Verdict) -> str:
    return visible(verdict.rule or f"{verdict.tool}/{verdict.bug_class}")


def _rule(verdict: Verdict, finding: Finding | None) -> om.ReportingDescriptor:
    rule = parts.read_rule(finding.sarif_rule) if finding else parts.Rule()
    rule.short_description = rule.short_description or parts.Text(visible(f"{verdict.tool}: {_rule_id(verdict)}"))
    rule.properties = _bag(rule.properties) or None
    return om.ReportingDescriptor(id=_rule_id(verdict), **msgspec.structs.asdict(rule))


def _message(verdict: Verdict) -> str:
    status = verdict.status.replace("-", " ").capitalize()
    lines = [
        f"{status}: {statuses.MEANINGS[verdict.status]}. {verdict.tool} reports: {verdict.message}",
        verdict.reason,
    ]
    if verdict.replay:
        lines.append(f"Replay: {verdict.replay}")
    return _text("\n".join(lines))


def _text(text: str) -> str:
    return _LINK.sub(r"\\]", visible(text))


def _attachment(reproducer: str) -> om.Attachment:
    return om.Attachment(
        artifact_location=om.ArtifactLocation(uri=quote(reproducer), uri_base_id=OUT_ROOT),
        description=om.Message(text="A minimized input that makes the sanitizer build fail."),
    )


def _properties(verdict: Verdict) -> dict[str, object]:
    names = (
        "id",
        "report",
        "tool",
        "bug_class",
        "status",
        "validated",
        "history",
        "reproducer",
        "seconds",
        "executions",
    )
    values = {name: getattr(verdict, name) for name in names}
    return {name: visible(value) if isinstance(value, str) else value for name, value in values.items()}


def _bag(properties: dict[str, Any] | None) -> dict[str, Any]:
    """A property bag is free-form but for `tags`, which are distinct strings."""
    bag = dict(properties or {})
    if isinstance(tags := bag.pop("tags", None), list):
        bag["tags"] = list(dict.fromkeys(map(str, tags)))[:MAX_TAGS]
    return bag


def _distinct(items: Sequence[object]) -> list[Raw]:
    """The schema forbids repeats in most lists."""
    return [Raw(item) for item in dict.fromkeys(map(_json, items))]


def _encoded(value: object) -> Raw:
    return Raw(_json(value))


def _json(value: object) -> bytes:
    return msgspec.json.encode(_plain(value))


def _plain(value: Any) -> object:
    """sarif-om's objects under the schema's names, less what was not set. It has no writer of its own."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    fields = _fields(value.__class__)
    if not fields:
        return value
    return {key: _plain(item) for name, key, unset in fields if (item := getattr(value, name)) != unset}


@functools.cache
def _fields(kind: Any) -> list[tuple[str, str, object]]:
    """Each field's name, its name in the schema, and its value when unset."""

    def unset(field: Any) -> object:
        # An absent level would mean the rule's own.
        return None if field.name == "level" else getattr(field.default, "factory", lambda: field.default)()

    fields = attr.fields(kind) if attr.has(kind) else ()
    return [(field.name, field.metadata["schema_property_name"], unset(field)) for field in fields]
