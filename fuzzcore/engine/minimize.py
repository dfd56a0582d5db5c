"""Making a proof's input small and plain, while it still proves the same."""

from collections.abc import Callable

from msgspec.structs import replace

from fuzzcore.engine.conditions import Conditions
from fuzzcore.engine.confirm import Claim, Confirmer
from fuzzcore.engine.referee import MIN_TIMEOUT
from fuzzcore.engine.vault import Proof

# Tries are counted, not timed, so that the same proof always ends as the same input.
FINDING_TRIES = 400
CRASH_TRIES = 48
# A try of a leak starts a new process, which takes as long as this many forks.
LEAK_PRICE = 8
# A smaller input may hang the program. After this many, what has been gained is kept.
MAX_TIMEOUTS = 1


def minimize(confirmer: Confirmer, claim: Claim, proof: Proof, hurried: bool) -> Proof | None:
    """None if the proof does not hold in fresh processes, which for another crash is first asked here."""
    conditions, sanitized = proof.conditions, confirmer.sanitized
    if conditions.patience or (claim.goal and (proof.minimized or hurried)):
        return proof
    timeouts = sanitized.timeouts

    def holds(data: bytes) -> bool:
        screened = sanitized.screen([data], conditions, MIN_TIMEOUT)
        is_claimed = any(claim in confirmer.claims(crashes, conditions) for _, crashes in screened)
        return is_claimed and confirmer.is_witnessed(claim, data, conditions)

    tries = (FINDING_TRIES if claim.goal else CRASH_TRIES) // (LEAK_PRICE if conditions.leaks else 1)
    smaller = shrink(
        proof.data,
        holds,
        0 if proof.minimized or hurried else tries,
        lambda: sanitized.timeouts - timeouts >= MAX_TIMEOUTS,
    )
    for data, plainer in ((data, c) for data in dict.fromkeys([smaller, proof.data]) for c in _plainer(conditions)):
        if confirmed := confirmer.confirm(claim, data, plainer, MIN_TIMEOUT if plainer != conditions else None):
            return replace(
                confirmed, seconds=proof.seconds, executions=proof.executions, job=proof.job, minimized=not hurried
            )
    return proof if claim.goal else None


def _plainer(conditions: Conditions) -> list[Conditions]:
    """The cap on allocations, or a failed one, may have had no part in the failure."""
    uncapped = replace(conditions, allocation_cap=0)
    return list(dict.fromkeys([replace(uncapped, failing=None, nth=0), uncapped, conditions]))


def shrink(data: bytes, holds: Callable[[bytes], bool], tries: int, give_up: Callable[[], bool] = bool) -> bytes:
    """Cut the tail by bisection, then remove ever smaller blocks, from the end towards the start."""

    def attempt(candidate: bytes) -> bool:
        nonlocal tries
        tries -= 1
        return tries >= 0 and not give_up() and holds(candidate)

    low = 0
    while low < len(data) and tries > 0:
        middle = (low + len(data)) // 2
        data, low = (data[:middle], low) if attempt(data[:middle]) else (data, middle + 1)
    size = 1 << len(data).bit_length() >> 1
    while size and tries > 0:
        start = len(data) - size
        while start > -size and tries > 0:
            candidate = data[: max(start, 0)] + data[start + size :]
            data = candidate if attempt(candidate) else data
            start -= size
        size //= 2
    return data
