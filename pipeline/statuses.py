"""The status of a finding that has no reproducer, and the sentences that say why a finding has its status."""

from analyzers.evidence import Evidence, Status
from analyzers.graph import CallGraph
from analyzers.model import BugClass, Frame
from analyzers.plan import Goal
from analyzers.target import Target
from fuzzcore.engine.vault import Proof
from pipeline.render.text import counted, place

# Enough callers to choose an entry point from.
MAX_CALLERS = 12


def static_status(target: Target, goal: Goal | None) -> Status:
    """As far as is known before any run."""
    if target.finding.bug_class == BugClass.NONE:
        return Status.NOT_OBSERVABLE
    if goal is None:
        return Status.NOT_BUILT
    return Status.NOT_REACHED if goal.harnesses else Status.UNREACHABLE


def callers(goal: Goal, everything: CallGraph) -> tuple[Frame, ...]:
    """The nearest functions that lead to a finding, outermost first, in any unit that the build compiled."""
    own = [function for function, _ in goal.aim[-1].frames[-1]][:1]
    found = dict.fromkeys(own)
    frontier = own
    while frontier and len(found) <= MAX_CALLERS:
        frontier = sorted({caller for function in frontier for caller in everything.callers(function)} - found.keys())
        found.update(dict.fromkeys(frontier))
    program = everything.program
    chosen = (program.functions[number] for number in reversed(list(found)[1 : MAX_CALLERS + 1] or own))
    return tuple(Frame(function.name, program.files[function.file], function.line) for function in chosen)


def reason(status: Status, target: Target, evidence: Evidence, proof: Proof | None, prebuilt: list[str]) -> str:
    """`evidence` has the paths that the verdict shows. `prebuilt` names libraries that may hold the finding's file."""
    function = target.states[-1].places[-1].function if target.states else ""
    if proof:
        text = f"The sanitizer reports {proof.kind} here in three of three fresh runs"
        text += "." if status == Status.VALIDATED else ", but through other callers or steps than the report gives."
    elif status == Status.NOT_OBSERVABLE:
        return f"No run-time check can show what {target.finding.rule or 'this rule'} reports."
    elif status == Status.NOT_BUILT:
        linked = f" The harness links {', '.join(prebuilt)}, which the build did not compile." if prebuilt else ""
        return target.note + linked
    elif status == Status.UNREACHABLE:
        is_called = [caller.function for caller in evidence.callers] != [function]
        text = f"No harness calls {function}" + (
            " or any of its callers." if is_called else ", and no other code does."
        )
    elif status == Status.REACHED:
        text = f"The line ran in {counted(evidence.hits, 'run')} and did not fail as reported."
        if evidence.focused_executions and not evidence.hits_in_state:
            text += " No run came to it by the reported calls and steps."
    else:
        text = "The line never ran."
        if branch := evidence.blocking_branch:
            text += f" No run took the way towards it at the branch at {place(branch.file, branch.line)}."
    return f"{text} {target.note}".strip()
