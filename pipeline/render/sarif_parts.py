"""What `verdicts.sarif` carries over from an analyzer's own result and rule, checked against SARIF 2.1.0.

Analyzers write invalid SARIF, and one bad value makes GitHub refuse a whole file. Decoding into these shapes keeps
what is valid, drops what pointed into the rest of the original file, and is several times faster than dictionaries.
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw, Struct


class _Part(Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class Message(_Part):
    text: str = ""
    markdown: str | None = None
    arguments: list[str] | None = None


class Text(_Part):
    text: str
    markdown: str | None = None


class Region(_Part):
    start_line: int | None = None
    start_column: int | None = None
    end_line: int | None = None
    end_column: int | None = None

    def __post_init__(self) -> None:
        # Several analyzers write 0 or -1 for "unknown".
        if self.start_column is not None and self.start_column < 1:
            self.start_column = None
        if self.end_column is not None and self.end_column < 1:
            self.end_column = None
        if self.end_line is not None and self.end_line < (self.start_line or 1):
            self.end_line = None


class Artifact(_Part):
    uri: str | None = None


class Physical(_Part):
    artifact_location: Artifact | None = None
    region: Region | None = None


class Logical(_Part):
    name: str | None = None
    fully_qualified_name: str | None = None
    decorated_name: str | None = None
    kind: str | None = None


class Location(_Part):
    id: Annotated[int, Meta(ge=-1)] | None = None
    physical_location: Physical | None = None
    logical_locations: list[Logical] | None = None
    message: Message | None = None

    def __post_init__(self) -> None:
        if physical := self.physical_location:
            if not (physical.artifact_location and physical.artifact_location.uri):
                self.physical_location = None
            elif physical.region and (physical.region.start_line or 0) < 1:
                physical.region = None
        if (parts := self.logical_locations) and len(parts) > 1:
            self.logical_locations = [part for n, part in enumerate(parts) if part not in parts[:n]]
        if self.message and not self.message.text:
            self.message = None


class Step(_Part):
    location: Location | None = None
    kinds: list[str] | None = None
    nesting_level: Annotated[int, Meta(ge=0)] | None = None
    execution_order: Annotated[int, Meta(ge=-1)] | None = None
    importance: Literal["important", "essential", "unimportant"] | None = None

    def __post_init__(self) -> None:
        if self.kinds:
            self.kinds = list(dict.fromkeys(self.kinds))


class Thread(_Part):
    locations: Annotated[list[Step], Meta(min_length=1)]
    id: str | None = None
    message: Text | None = None


class Flow(_Part):
    thread_flows: Annotated[list[Thread], Meta(min_length=1)]
    message: Text | None = None


class StackFrame(_Part):
    location: Location | None = None
    module: str | None = None


class Stack(_Part):
    frames: list[StackFrame]
    message: Text | None = None


class Component(_Part):
    name: str | None = None


class Taxon(_Part):
    id: str
    tool_component: Component | None = None


class Configuration(_Part):
    level: Literal["none", "note", "warning", "error"] | None = None


class Result(_Part):
    locations: list[Location] | None = None
    related_locations: list[Location] | None = None
    code_flows: list[Flow] | None = None
    stacks: list[Stack] | None = None
    taxa: list[Taxon] | None = None
    fingerprints: dict[str, str] | None = None
    partial_fingerprints: dict[str, str] | None = None
    properties: dict[str, Any] | None = None

    def steps(self) -> list[Step]:
        return [step for flow in self.code_flows or () for thread in flow.thread_flows for step in thread.locations]

    def every_location(self) -> Iterator[Location]:
        yield from self.locations or ()
        yield from self.related_locations or ()
        yield from (step.location for step in self.steps() if step.location)
        yield from (frame.location for stack in self.stacks or () for frame in stack.frames if frame.location)


class Rule(_Part):
    name: str | None = None
    short_description: Text | None = None
    full_description: Text | None = None
    help: Text | None = None
    help_uri: Annotated[str, Meta(pattern=r"^https?://[!#-;=?-Z_a-z~]+\Z")] | None = None
    default_configuration: Configuration | None = None
    properties: dict[str, Any] | None = None


def read_result(original: Raw) -> Result:
    return Result(**_valid_fields(original, Result))


def read_rule(original: Raw) -> Rule:
    return Rule(**_valid_fields(original, Rule))


_FIELDS = msgspec.json.Decoder(dict[str, Raw] | None)
_DECODERS = {
    shape: {
        field.encode_name: (field.name, msgspec.json.Decoder(field.type)) for field in msgspec.structs.fields(shape)
    }
    for shape in (Result, Rule)
}


def _valid_fields(original: Raw, shape: type[Result] | type[Rule]) -> dict[str, Any]:
    """Decode each field alone, so that an invalid one does not take the others with it."""
    valid = {}
    try:
        fields = _FIELDS.decode(original) or {}
    except (ValueError, msgspec.DecodeError):
        return {}
    for key, (name, decoder) in _DECODERS[shape].items():
        try:
            if key in fields:
                valid[name] = decoder.decode(fields[key])
        except (ValueError, msgspec.DecodeError):
            continue
    return valid
