"""The advice, and summary.md as a Markdown parser reads it."""

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from analyzers.evidence import Evidence, Status
from analyzers.model import Frame
from pipeline.render import markdown
from pipeline.render.advice import Action, advise, next_steps
from pipeline.verdicts import History
from tests.outputs import samples
from tests.outputs.samples import verdict

STALLED = Evidence(ladder=samples.ladder(1), focused_executions=500_000, last_progress=2.0)


@pytest.mark.parametrize(
    ("status", "evidence", "action", "words"),
    [
        (Status.NOT_REACHED, replace(STALLED, last_progress=50.0), Action.TIME, "is likely to help"),
        (Status.NOT_REACHED, replace(STALLED, focused_executions=12), Action.TIME, "only 12 runs"),
        (Status.NOT_REACHED, replace(STALLED, blocking_branch=Frame("f", "a.c", 3)), Action.SEED, "branch at a.c:3"),
        (Status.REACHED, replace(STALLED, hits=5), Action.SEED, "runs src/parse.c:11 by the reported path"),
        (Status.REACHED, replace(STALLED, hits=5, hits_in_state=5), Action.REVIEW, "the last 58 s got no closer"),
        (Status.UNREACHABLE, Evidence(callers=(Frame("outer"), Frame("inner"))), Action.HARNESS, "calls outer."),
    ],
)
def test_advice_follows_the_evidence(tmp_path, status, evidence, action, words):
    advice = advise(verdict(status, evidence=evidence), samples.audit(tmp_path).audit)
    assert advice.action is action
    assert words in "".join(advice.words)


def test_an_interrupted_audit_never_claims_that_fuzzing_stalled(tmp_path):
    audit = samples.audit(tmp_path, ended="interrupted").audit
    assert advise(verdict(Status.NOT_REACHED, evidence=STALLED), audit).action is Action.TIME


def test_the_harness_that_reaches_most_findings_is_named_first(tmp_path):
    findings = [
        verdict(Status.UNREACHABLE, id=str(n), evidence=Evidence(callers=(Frame(name),)))
        for n, name in enumerate("abbcd")
    ]
    (step,) = next_steps(samples.audit(tmp_path, [*findings, verdict(Status.REACHED, history=History.FIXED)], ()))
    assert "".join(step.words) == "Write a harness that calls b, a, c and 1 more, to reach 5 findings."
    assert sorted(step.ids) == list("01234")


def test_the_summary_gives_the_result_the_next_steps_and_each_replay_command(tmp_path):
    text = markdown.render(samples.audit(tmp_path)).decode()
    assert text.startswith("## vouchfuzz: 1 of 7 findings validated")
    assert "Write a harness that calls `parse_file`" in text
    assert all(f"`vouchfuzz replay out {name}`" in text for name in ("id-validated", "id-other-path", "c1"))


@pytest.mark.parametrize("text", ["<i>x</i> **b** [l](u) @me", "` <i>x ``", "a | <i>x \\| <i>y", "\n\n# h\n<i>x\udc80"])
def test_markup_in_a_report_stays_inside_its_code_span(tmp_path, text):
    def shape(text):
        findings = [
            verdict(Status.VALIDATED, message=text, file=text),
            verdict(Status.NOT_BUILT, file=text, compiled=False),
        ]
        tokens = MarkdownIt().enable("table").parse(markdown.render(samples.audit(tmp_path, findings)).decode())
        return [(token.type, [child.type for child in token.children or ()]) for token in tokens]

    assert shape(text) == shape("plain")


def test_the_summary_of_a_huge_audit_fits_githubs_limit(tmp_path):
    long = "漢" * 5000
    findings = [verdict(status, message=long, file=long) for status in (Status.VALIDATED, Status.NOT_BUILT)] * 5000
    text = markdown.render(samples.audit(tmp_path, findings))
    assert len(text) < 1 << 20
    assert b"4,950 more are in" in text
