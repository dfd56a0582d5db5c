"""Verdicts as people and other tools read them."""

from collections.abc import Sequence
from pathlib import Path

from analyzers.model import Finding
from fuzzcore.files import write_atomic
from pipeline.verdicts import Verdicts


def write_all(verdicts: Verdicts, findings: Sequence[Finding], out: Path) -> None:
    """Write report.html, verdicts.sarif and summary.md into the output folder."""
    # Imported here so that the users of `text` and `terminal` do not wait for jinja2 and sarif-om.
    from pipeline.render import html, markdown, sarif

    by_id = {finding.id: finding for finding in findings}
    write_atomic(out / "verdicts.sarif", sarif.render(verdicts, by_id))
    write_atomic(out / "summary.md", markdown.render(verdicts))
    write_atomic(out / "report.html", html.render(verdicts, by_id, out))
