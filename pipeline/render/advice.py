"""What to do next: about one finding, and about the audit as a whole."""

from collections import defaultdict
from enum import StrEnum
from os.path import basename, isabs

from msgspec import Struct

from analyzers.evidence import Status
from analyzers.model import Frame
from pipeline.render.text import counted, duration, place
from pipeline.verdicts import History, Summary, Verdict, Verdicts

# Prose and code by turns, prose first. Whatever comes from a report or a program is code, so each output quotes it.
Words = tuple[str, ...]

# A fuzzer that got further in the last half of its time usually does so again when that time is doubled.
RECENT_SHARE = 0.5
# About ten batches: with fewer runs of its own, a finding has hardly been tried.
FEW_RUNS = 10_000
# A list of next steps that is longer goes unread.
MAX_PLACES = 3


class Action(StrEnum):
    """In the order in which they are worth doing."""

    FIX = "fix"
    HARNESS = "harness"
    SEED = "seed"
    TIME = "time"
    BUILD = "build"
    REVIEW = "review"
    READ = "read"
    NONE = "none"


class Advice(Struct, frozen=True):
    action: Action
    words: Words
    # The function to call or the branch to pass, which several findings may share.
    subject: str = ""


class Step(Struct, frozen=True):
    """One thing to do, and the ids of the findings that it serves."""

    words: Words
    ids: tuple[str, ...] = ()


def advise(verdict: Verdict, audit: Summary) -> Advice:
    if verdict.history is History.FIXED:
        return Advice(Action.NONE, ("Its earlier reproducer no longer fails. Keep that input as a regression test.",))
    match verdict.status:
        case Status.VALIDATED:
            return Advice(Action.FIX, ("Fix it. Replay the reproducer to debug, and audit again to check the fix.",))
        case Status.OTHER_PATH:
            return Advice(Action.FIX, ("Fix it: the line fails. Check that the fix covers the reported callers too.",))
        case Status.NOT_OBSERVABLE:
            return Advice(Action.READ, ("Judge it by reading the code: no amount of fuzzing can show this rule.",))
        case Status.NOT_BUILT if verdict.compiled:
            return Advice(Action.BUILD, ("Build with the options that the analyzer saw, so that this line has code.",))
        case Status.NOT_BUILT if verdict.file:
            return Advice(Action.BUILD, ("Make the build compile ", verdict.file, " and link it into a harness."))
        case Status.NOT_BUILT:
            return Advice(Action.READ, ("Judge it by reading the report, which names no line to aim at.",))
        case Status.UNREACHABLE:
            entry = _name(verdict.evidence.callers[0]) if verdict.evidence.callers else _place(verdict)
            return Advice(Action.HARNESS, ("Write a harness that calls ", entry, ". More time will not help."), entry)
    return _after_fuzzing(verdict, audit)


def _after_fuzzing(verdict: Verdict, audit: Summary) -> Advice:
    evidence = verdict.evidence
    idle = duration(max(0.0, audit.seconds - (evidence.last_progress or 0)))
    stalled = f"More time alone is unlikely to help: the last {idle} got no closer"
    if audit.ended == "interrupted":
        return Advice(Action.TIME, ("Audit again: fuzzing was interrupted, and a rerun goes on from its corpus.",))
    if evidence.last_progress is not None and evidence.last_progress > RECENT_SHARE * audit.seconds:
        when = f"{duration(evidence.last_progress)} into {duration(audit.seconds)}"
        return Advice(Action.TIME, (f"More time is likely to help: fuzzing still got closer {when}.",))
    if evidence.focused_executions < FEW_RUNS:
        runs = counted(evidence.focused_executions, "run")
        return Advice(Action.TIME, (f"More time may help: this finding was the focus of only {runs}.",))
    if verdict.status is Status.REACHED and evidence.hits_in_state:
        return Advice(
            Action.REVIEW,
            (f"Read the code for a check that keeps the line safe: it ran as reported and held. {stalled}.",),
        )
    if evidence.blocking_branch:
        branch = _place(evidence.blocking_branch)
        rest = f", or change the harness if its arguments decide that branch. {stalled}."
        return Advice(Action.SEED, ("Add a seed that gets past the branch at ", branch, rest), branch)
    goal = next((rung.frames[rung.depth] for rung in evidence.ladder if rung.depth < len(rung.frames)), None)
    where = _place(goal or verdict)
    return Advice(Action.SEED, ("Add a seed that runs ", where, f" by the reported path. {stalled}."), where)


def next_steps(verdicts: Verdicts) -> list[Step]:
    """Every finding's advice, gathered into a short list with the most useful step first."""
    groups: dict[Action, dict[str, list[str]]] = {action: defaultdict(list) for action in Action}
    for verdict in verdicts.findings:
        advice = advise(verdict, verdicts.audit)
        groups[advice.action][advice.subject].append(verdict.id)
    steps = []
    for action, subjects in groups.items():
        if subjects and action is not Action.NONE:
            ids = tuple(key for keys in subjects.values() for key in keys)
            names = sorted(subjects, key=lambda name: -len(subjects[name]))
            steps.append(Step(_step_words(action, counted(len(ids), "finding"), names), ids))
        if action is Action.FIX and verdicts.other_crashes:
            crashes = counted(len(verdicts.other_crashes), "other crash", "other crashes")
            steps.append(Step((f"Look at {crashes} that no report mentions.",)))
    return steps


def _step_words(action: Action, findings: str, subjects: list[str]) -> Words:
    match action:
        case Action.FIX:
            return (f"Fix {findings} with a reproducer.",)
        case Action.HARNESS:
            return _listed("Write a harness that calls ", subjects, f", to reach {findings}.")
        case Action.SEED:
            return _listed("Add seeds that get past ", subjects, f", where fuzzing stalled for {findings}.")
        case Action.TIME:
            return ("Rerun with a larger ", "--budget", f" for {findings} still progressing or hardly tried.")
        case Action.BUILD:
            return (f"Extend the build: it has no code for {findings}.",)
        case Action.REVIEW:
            return (f"Review {findings} where the line ran as reported and held.",)
    return (f"Read the code of {findings} that no run can show.",)


def _listed(start: str, subjects: list[str], end: str) -> Words:
    words = [start]
    for subject in subjects[:MAX_PLACES]:
        words += [subject, ", "]
    if len(subjects) > MAX_PLACES:
        end = f" and {len(subjects) - MAX_PLACES:,} more{end}"
    elif len(subjects) > 1:
        words[-3] = " and "
    return (*words[:-1], end)


def _place(at: Frame | Verdict) -> str:
    """A file outside the source tree goes by its own name, which keeps a sentence readable."""
    return place(basename(at.file) if at.file and isabs(at.file) else at.file, at.line)


def _name(frame: Frame) -> str:
    return frame.function or _place(frame)
