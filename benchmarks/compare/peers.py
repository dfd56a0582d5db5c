"""Trials of the peers: prove that each works, fuzz, and have the product judge what it saved."""

import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from analyzers.errors import AuditError
from benchmarks.compare import judge, machine
from benchmarks.compare.afl import Afl
from benchmarks.compare.cases import CANARY, Case, load_case
from benchmarks.compare.libfuzzer import LibFuzzer
from benchmarks.compare.peer import Campaign, Peer
from benchmarks.compare.processes import run_pinned
from benchmarks.compare.results import PEER_RUNS, PEER_TRIALS, PeerRun, Results, Trial, current
from fuzzcore import files

NAMES = ("afl", "afl-cmplog", "libfuzzer")
# AFL++ needs a few seconds and libFuzzer about fifteen. The last is for bad luck and slow machines.
PROOF_BUDGETS = (5, 30, 120)
# Fuzzers write a file for each input that they keep, and a disk must not be what holds them back.
MEMORY_FOLDER = Path("/dev/shm")


def named(name: str, afl_home: Path | None) -> Peer:
    return LibFuzzer() if name == "libfuzzer" else Afl(afl_home, cmplog=name == "afl-cmplog")


def measure(peers: Sequence[Peer], cases: Sequence[Case], trials: int, results: Results, parallel: int) -> None:
    """Run and judge the campaigns that the results lack."""
    numbers = range(1, trials + 1)
    missing = {
        (peer, case.name): [number for number in numbers if not _stored_run(peer, case, number, results)]
        for peer in peers
        for case in cases
    }
    for peer in peers:
        if any(missing[peer, case.name] for case in cases):
            run_pinned([partial(prove, peer, results)], 1)
    fuzzing = [partial(_fuzz, peer, case, missing[peer, case.name], results) for case in cases for peer in peers]
    run_pinned(fuzzing, parallel)
    for case in cases:
        _judge(peers, case, numbers, results)


def prove(peer: Peer, results: Results) -> None:
    """Raise unless the peer, built and run as for any case, finds its share of the canary's bugs."""
    canary = load_case(CANARY)
    built, _ = _build(peer, canary, results)
    referee, unproven = judge.Judge(canary, results.work), set(peer.proves)
    for seed, budget in enumerate(PROOF_BUDGETS):
        campaign = _campaign(peer, canary, built, budget, seed)
        times = referee.first_crashes(campaign.crashes)
        unproven -= {bug for bug, time in times.items() if time is not None}
        if not unproven:
            print(f"{peer.name} works: {peer.version} found {', '.join(peer.proves)}", flush=True)
            return
    raise AuditError(
        f"{peer.version} does not work as {peer.name}: it missed {', '.join(sorted(unproven))} in {CANARY}"
    )


def _key(peer: Peer, case: Case) -> str:
    return files.digest(peer.version, case.fingerprint(), case.peers, case.audit.limits)


def _stored_run(peer: Peer, case: Case, number: int, results: Results) -> PeerRun | None:
    return current(results.trial(peer.name, case.name, PEER_RUNS, number), PeerRun, _key(peer, case))


def _build(peer: Peer, case: Case, results: Results) -> tuple[Path, float]:
    folder = results.work / peer.name / case.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder, peer.build(case, folder)


def _campaign(peer: Peer, case: Case, built: Path, budget: float, seed: int) -> Campaign:
    with tempfile.TemporaryDirectory(dir=MEMORY_FOLDER if MEMORY_FOLDER.is_dir() else None) as scratch:
        return peer.fuzz(case, built, Path(scratch), budget, seed)


def _fuzz(peer: Peer, case: Case, numbers: Sequence[int], results: Results) -> None:
    if not numbers:
        return
    built, build_seconds = _build(peer, case, results)
    for number in numbers:
        campaign = _campaign(peer, case, built, results.budget, number)
        run = PeerRun(_key(peer, case), campaign, build_seconds, peer.version, machine.hardware())
        files.save(results.trial(peer.name, case.name, PEER_RUNS, number), run)
        print(f"{peer.name} {case.name} {number}: {len(campaign.crashes)} crashes to judge", flush=True)


def _judge(peers: Sequence[Peer], case: Case, numbers: Sequence[int], results: Results) -> None:
    referee = judge.Judge(case, results.work)
    for peer in peers:
        for number in numbers:
            run = files.load(results.trial(peer.name, case.name, PEER_RUNS, number), PeerRun)
            path = results.trial(peer.name, case.name, PEER_TRIALS, number)
            key = files.digest(run, referee.fingerprint())
            if not current(path, Trial, key):
                seconds = referee.first_crashes(run.campaign.crashes)
                trial = Trial(key, seconds, run.build_seconds, run.campaign.executions, run.version, run.hardware)
                files.save(path, trial)
                print(trial.describe(f"{peer.name} {case.name} {number}"), flush=True)
