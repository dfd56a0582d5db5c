"""The last stage: the outputs appear, and then the folder lets go of what they no longer need."""

from fuzzcore.build.tree import remove_tree
from fuzzcore.engine.vault import Vault
from fuzzcore.files import load, write_atomic
from pipeline.ingest import Ingested
from pipeline.render import write_all
from pipeline.run import RECORD, Run
from pipeline.store import VERDICTS
from pipeline.verdicts import History, Verdicts


def publish(run: Run) -> None:
    verdicts = load(run.verdicts, Verdicts)
    write_all(verdicts, load(run.result("ingest"), Ingested).findings, run.store.out)
    write_atomic(run.store.out / VERDICTS, run.verdicts.read_bytes())
    _tidy(run, verdicts)


def _tidy(run: Run, verdicts: Verdicts) -> None:
    """Only now, so that an audit which is killed sooner leaves all that the next one compares itself with."""
    vault, findings, summary = Vault(run.store.out, run.folder), verdicts.findings, verdicts.audit
    listed = {verdict.reproducer for verdict in findings} | {crash.reproducer for crash in verdicts.other_crashes}
    fixed = {verdict.id for verdict in (*findings, *verdicts.no_longer_reported) if verdict.history == History.FIXED}
    # A campaign first runs the stored inputs and the whole corpus. With no campaign, nothing is known about them.
    has_run_all = bool(summary.harnesses) and (
        summary.ended == "decided" or any(verdict.evidence.focused_executions for verdict in findings)
    )
    for stored in list(vault.stored()):
        if stored.path not in listed and (has_run_all or stored.id in fixed):
            vault.retire(stored)
    if has_run_all:
        vault.prune((run.folder / RECORD).stat().st_mtime, len(summary.harnesses))
    for folder in [run.folder / "scratch", *run.folder.glob("build-*")]:
        remove_tree(folder)
