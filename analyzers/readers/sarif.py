"""Reads SARIF 2.1.0 from any producer, and as much of 2.0 as it shares."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

from analyzers.classify import Classifier
from analyzers.errors import InputError
from analyzers.filters import LEVELS
from analyzers.model import BugClass, Finding, Frame, Operand, Role, State
from analyzers.readers.call_stacks import Step
from analyzers.readers.documents import Json, Lazy, as_list, as_object, as_objects, as_text, parse
from analyzers.readers.flows import Flow
from analyzers.readers.frames import project_frames
from analyzers.readers.result import LEFT_OUT, MAX_FINDINGS, Result, check_count
from analyzers.readers.sarif_places import Places, with_region
from analyzers.readers.sarif_rules import Rule, Rules, property_cwes, property_labels, text_cwes

_PASSING = ("pass", "notApplicable")
_NOT_SUPPRESSING = ("rejected", "underReview")
_OTHER_LEVELS = {"low": "note", "info": "note", "medium": "warning", "high": "error", "critical": "error"}
_LEVELS = {level: level for level in LEVELS} | _OTHER_LEVELS
# Parts of a result that hold locations and that are only carried along.
_CARRIED = frozenset(("relatedLocations", "fixes", "attachments", "analysisTarget", "graphs", "provenance"))
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\d{1,4})\}")
_LINK = re.compile(r"\[([^\[\]]*)\]\((?:\d+|sarif:[^()\s]*)\)")
_OPERAND = re.compile(r"\b(left|right) operand|\b(\d{1,3})(?:st|nd|rd|th) (?:function call )?(?:argument|parameter)")
# Clang's words for a write past the destination, and for a read past the source.
_SIDE_OF_COPY = re.compile(r"copy function (overflows|accesses)")
_STACK_ROLES = (
    (re.compile(r"\ballocat", re.I), Role.ALLOCATE),
    (re.compile(r"^(?:freed?|released)\b", re.I), Role.FREE),
)


def read_sarif(log: Lazy, classifier: Classifier) -> Iterator[Result | None]:
    if as_text(parse(log.get("version"))).startswith("1."):
        raise InputError("it is SARIF 1, which is not read; have the tool write SARIF 2.1.0")
    runs = [(run, _listed(run, "results", Raw)) for run in _listed(log, "runs", Lazy)]
    if sum(len(results) for _, results in runs) > MAX_FINDINGS:
        check_count(sum(not _is_left_out(as_object(parse(raw))) for _, results in runs for raw in results))
    for run, results in runs:
        invocations = [] if results else as_objects(parse(run.get("invocations")))
        reader = _Run(run, classifier)
        if any(invocation.get("executionSuccessful") is False for invocation in invocations):
            raise InputError(f"it has no results and says that {reader.tool} failed, so it is not a clean scan")
        for result in results:
            yield reader.read(result)


def _listed(parent: Lazy, key: str, item: Any) -> list[Any]:
    """An odd shape here hides every result, so unlike one inside a result it is an error."""
    try:
        return msgspec.json.decode(parent.get(key, b"null"), type=list[item] | None) or []
    except msgspec.DecodeError as error:
        raise InputError(f"its `{key}` is not as SARIF defines it ({error})") from None


class _Run:
    def __init__(self, run: Lazy, classifier: Classifier) -> None:
        tool = as_object(parse(run.get("tool")))
        self.tool = as_text((as_object(tool.get("driver")) or tool).get("name")) or "unknown"
        self._rules = Rules(tool, as_objects(parse(run.get("taxonomies"))))
        self._places = Places(run)
        self._classifier = classifier
        # Cppcheck has no flows: it lists its path as locations, with the bug last.
        self._path_in_locations = self.tool.lower().startswith("cppcheck")

    def read(self, raw: Raw) -> Result | None:
        result = parse(raw)
        if type(result) is not dict:
            return Result(Finding("", "", self.tool, None, BugClass.ANY, None, None, "This result is unreadable.", ()))
        if _is_left_out(result):
            return LEFT_OUT
        rule = self._rules.of(result)
        message = _message(result, rule)
        bug_class = self._classify(result, rule, message)
        place, snippet, steps = self._place_and_steps(result)
        flow = Flow(steps, place)
        states = flow.states(bug_class, self.tool, rule.id or "", message)
        if "stacks" in result:
            states = self._with_stacks(states, as_objects(result["stacks"]))
        if carried := _CARRIED.intersection(result):
            self._places.resolve_within({key: result[key] for key in carried})
        finding = Finding(
            "",
            "",
            self.tool,
            rule.id,
            bug_class,
            place.file,
            place.line,
            message,
            states,
            level=_LEVELS.get((as_text(result.get("level")) or rule.level).lower(), "warning"),
            failed_allocation=flow.failed_allocation(bug_class, rule.id or ""),
            operand=_operand(message, bug_class),
            sarif_result=Raw(msgspec.json.encode(result)),
            sarif_rule=rule.json,
        )
        return Result(finding, snippet)

    def _classify(self, result: Json, rule: Rule, message: str) -> BugClass:
        cwes, labels = rule.cwes, rule.labels
        if "taxa" in result:
            cwes = self._rules.taxa_cwes(as_objects(result["taxa"])) + cwes
        if properties := as_object(result.get("properties")):
            cwes, labels = property_cwes(properties) + cwes, f"{labels} {property_labels(properties)}"
        if not cwes and "CWE" in message:
            cwes = text_cwes(message)
        return self._classifier.classify(self.tool, rule.id, message, cwes, labels)

    def _place_and_steps(self, result: Json) -> tuple[Frame, str, list[Step]]:
        locations = as_objects(result.get("locations"))
        frames = [self._places.frame(location) for location in locations]
        steps = self._steps(as_objects(result.get("codeFlows")))
        if not locations:
            return steps[-1].frame if steps else Frame(), "", steps
        chosen = -1 if self._path_in_locations else 0
        if self._path_in_locations and not steps:
            steps = [Step(frame, _text(location)) for frame, location in zip(frames, locations, strict=True)]
        return *with_region(frames[chosen], locations[chosen]), steps

    def _steps(self, flows: list[Json]) -> list[Step]:
        """Further flows are other ways to the same place, except from Svace, which writes one for each role."""
        threads = [thread for flow in flows for thread in as_objects(flow.get("threadFlows"))]
        used = len(threads) if self.tool.lower().startswith("svace") else 1
        self._places.resolve_within({"threadFlows": threads[used:]} if threads[used:] else None)
        steps = []
        for thread in threads[:used]:
            for step in as_objects(thread.get("locations")):
                location = as_object(self._places.step(step).get("location"))
                level = step.get("nestingLevel")
                frame, kinds = self._places.frame(location), as_list(step.get("kinds"))
                steps.append(Step(frame, _text(location), kinds, level if type(level) is int else None))
                if "stack" in step:
                    self._places.resolve_within(step["stack"])
        # CodeChecker replays the path after its last event, in steps without words.
        while self.tool == "CodeChecker" and steps and not steps[-1].text:
            steps.pop()
        return steps

    def _with_stacks(self, states: tuple[State, ...], stacks: list[Json]) -> tuple[State, ...]:
        """A stack that the tool recorded replaces the one recovered from its flow, unless it is the shorter."""
        known = {state.role: state.frames for state in states}
        recorded: dict[Role, tuple[Frame, ...]] = {}
        for listed in stacks:
            role = next((role for words, role in _STACK_ROLES if words.search(_text(listed))), Role.USE)
            locations = [as_object(frame.get("location")) for frame in as_objects(listed.get("frames"))]
            recorded.setdefault(role, project_frames([self._places.frame(each) for each in reversed(locations)]))
        for role, frames in recorded.items():
            if role == Role.USE and role in known:
                frames = _ending_at(frames, known[role][-1])
            if len(frames) >= len(known.get(role, [None])):
                known[role] = frames
        return tuple(State(role, known[role]) for role in Role if role in known)


def _ending_at(frames: tuple[Frame, ...], place: Frame) -> tuple[Frame, ...]:
    """The callers of the result's own place, which may lie in the middle of a stack or below its end."""
    at_line = [n for n, frame in enumerate(frames) if (frame.file, frame.line) == (place.file, place.line)]
    in_function = [n for n, frame in enumerate(frames) if place.function and frame.function == place.function]
    if found := at_line or in_function:
        function = place.function or frames[found[-1]].function
        return (*frames[: found[-1]], msgspec.structs.replace(place, function=function))
    return (*frames, place)


def _is_left_out(result: Json) -> bool:
    if result.get("kind") in _PASSING or result.get("baselineState") == "absent" or result.get("suppressionStates"):
        return True
    suppressions = as_objects(result.get("suppressions"))
    return bool(suppressions) and not any(s.get("status", s.get("state")) in _NOT_SUPPRESSING for s in suppressions)


def _text(holder: Json) -> str:
    message = holder.get("message")
    text = (message.get("text") or message.get("markdown")) if type(message) is dict else message
    return text if type(text) is str else " ".join(map(as_text, as_list(text)))


def _message(result: Json, rule: Rule) -> str:
    """The text with its template filled in (section 3.11.5), which then replaces the template in the result."""
    message = as_object(result.get("message"))
    text = _text(result) or as_text(as_object(rule.messages.get(as_text(message.get("id")))).get("text"))
    if arguments := as_list(message.get("arguments")):

        def fill(mark: re.Match[str]) -> str:
            if mark[1] is None:
                return mark[0][0]
            return str(arguments[int(mark[1])]) if int(mark[1]) < len(arguments) else mark[0]

        text = _PLACEHOLDER.sub(fill, text)
    if arguments or message.get("text") != text:
        result["message"] = {"text": text}
    return _LINK.sub(r"\1", text) if "](" in text else text


def _operand(message: str, bug_class: BugClass) -> Operand | None:
    if bug_class == BugClass.OUT_OF_BOUNDS and (side := _SIDE_OF_COPY.search(message)):
        return Operand(True, int(side[1] == "accesses"))
    named = _OPERAND.search(message) if bug_class in (BugClass.UNINITIALIZED, BugClass.NULL_DEREFERENCE) else None
    if not named:
        return None
    return Operand(False, int(named[1] == "right")) if named[1] else Operand(True, max(int(named[2]) - 1, 0))
