"""The best proof of each finding and crash among all jobs, minimized and stored."""

import functools
from collections.abc import Sequence

from analyzers.evidence import Status
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.confirm import Claim, Confirmer
from fuzzcore.engine.minimize import minimize
from fuzzcore.engine.setup import Setup, workshop
from fuzzcore.engine.vault import Proof, Vault
from pipeline.processes import in_parallel
from pipeline.run import Run


def settle_proofs(run: Run, setup: Setup, jobs: int) -> list[Proof]:
    vault = Vault(run.store.out, run.folder)
    best: dict[str, Proof] = {}
    for proof in sorted(vault.new_proofs(), key=lambda proof: (proof.status != Status.VALIDATED, proof.seconds)):
        best.setdefault(proof.id, proof)
    # One job may have seen as a crash of its own what another tied to a finding.
    explained = {proof.signature for proof in best.values() if proof.status}
    proofs = [proof for _, proof in sorted(best.items()) if proof.status or proof.signature not in explained]
    shares = [proofs[start::jobs] for start in range(min(jobs, len(proofs)))]
    minimized = in_parallel([functools.partial(_minimize_all, run, setup, share) for share in shares])
    settled = sorted((proof for share in minimized for proof in share), key=lambda proof: proof.id)
    for proof in settled:
        vault.store(proof)
    return settled


def _minimize_all(run: Run, setup: Setup, proofs: Sequence[Proof]) -> list[Proof]:
    goals = {setup.plan.id_of(goal): goal for goal in setup.plan.goals}
    settled = []
    with workshop(run.folder / "scratch", setup.limits) as shop:
        for number, harness in enumerate(setup.fuzzing.harnesses):
            if own := [proof for proof in proofs if proof.harness == harness.run]:
                with Confirmer(Atlas(setup, number), shop) as confirmer:
                    for proof in own:
                        # An interrupted audit keeps its inputs as they are; they are confirmed all the same.
                        claim = Claim(goals.get(proof.id), proof.status, proof.id)
                        settled.append(minimize(confirmer, claim, proof, hurried=run.stop_request.exists()))
    return [proof for proof in settled if proof]
