"""Decides which inputs are worth a sanitizer's time, and records what the sanitizer then proves."""

from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from fuzzcore.engine import costs
from fuzzcore.engine.conditions import Conditions
from fuzzcore.engine.confirm import Claim, Confirmer
from fuzzcore.engine.ledger import Ledger
from fuzzcore.engine.sanitized import REMEMBERED_LOGS, Crashes

# The part of fuzzing time that goes to inputs which tripped no probe, to find what only a sanitizer can see.
SHARE = 0.1
# The part while the focus is a finding that no probe can check, such as an access inside a callee.
BLIND_SHARE = 0.6
# A fork is paid for by a whole batch, so credit is saved up before it is spent.
WORTH_A_BATCH = 6 * costs.MILLISECOND
# Suspects that may be false alarms are dropped while the debt is larger than this.
DEBT_LIMIT = 300 * costs.MILLISECOND
QUEUE = 1024
# Each distinct crash costs three fresh runs now and a minimization later.
MAX_OTHER_CRASHES = 100
# Long enough that a busy machine does not make a run time out.
MIN_TIMEOUT = 1.0


class Suspect(NamedTuple):
    data: bytes
    cost: int
    conditions: Conditions
    # It is the first to trip a finding's check, and so will probably be its reproducer.
    likely: bool = False


class Referee:
    def __init__(self, confirmer: Confirmer, ledger: Ledger) -> None:
        self.confirmer, self.ledger = confirmer, ledger
        self.share = SHARE
        self.credit = self._debt = 0.0
        self.spent = 0
        # Inputs on which ASan stops, which makes them poor parents.
        self.fatal: list[bytes] = []
        self._queue: deque[Suspect] = deque(maxlen=QUEUE)
        self.crashes: deque[Suspect] = deque(maxlen=QUEUE)
        self._claims: dict[tuple[Crashes, Conditions], list[Claim]] = {}
        self._failures: Counter[str] = Counter()

    @property
    def can_afford(self) -> bool:
        return self._debt < DEBT_LIMIT

    @property
    def is_idle(self) -> bool:
        return self.credit >= WORTH_A_BATCH and not self._queue and not self.crashes

    def earn(self, fuel: int) -> None:
        self.credit = min(self.credit + self.share * fuel, 4 * WORTH_A_BATCH)
        self._debt = max(self._debt - SHARE * fuel, 0)

    def queue(self, suspect: Suspect) -> None:
        self._queue.append(suspect)

    def queue_crash(self, suspect: Suspect) -> None:
        """A crash that is probably no finding's waits behind the rest, but is never pushed out by them."""
        self.crashes.append(suspect)

    def work(self, everything: bool = False) -> None:
        """Examine waiting inputs, the newest first, as far as the credit goes."""
        while self._queue and (everything or self.credit >= WORTH_A_BATCH) and not self.ledger.must_abandon():
            conditions, batch, price = self._queue[-1].conditions, [], 0
            for suspect in reversed(self._queue):
                if suspect.conditions == conditions and (everything or price < self.credit):
                    batch.append(suspect)
                    price += costs.sanitized(suspect.cost)
            taken = set(map(id, batch))
            self._queue = deque((suspect for suspect in self._queue if id(suspect) not in taken), maxlen=QUEUE)
            self.credit -= self._screen(batch)
        if self.crashes and self.credit >= WORTH_A_BATCH:
            self.credit -= self._screen([self.crashes.popleft()])

    def examine(self, suspects: Sequence[Suspect], whatever_happens: bool = False) -> None:
        """At once. It is charged to an account of its own, so that the share is never starved."""
        self._debt += self._screen(suspects, whatever_happens)

    def _screen(self, suspects: Sequence[Suspect], whatever_happens: bool = False) -> int:
        """All of them have the same conditions. Returns the price, less that of confirming."""
        sanitized, conditions = self.confirmer.sanitized, suspects[0].conditions
        owner = conditions.flagged or conditions.failing
        if owner and self.ledger.is_validated(owner):
            return 0
        longest = max(suspect.cost for suspect in suspects) * 4 * costs.SANITIZER_SLOWDOWN / costs.SECOND
        timeout, before = min(max(longest, MIN_TIMEOUT), sanitized.limits.run), self._overheads()
        price = sum(costs.sanitized(suspect.cost) for suspect in suspects)
        should_stop = bool if whatever_happens else self.ledger.must_abandon
        inputs, likely = [suspect.data for suspect in suspects], all(suspect.likely for suspect in suspects)
        screened = list(sanitized.screen(inputs, conditions, timeout, should_stop, likely))
        price += self._overheads() - before
        self.spent += price
        for index, crashes in screened:
            self.weigh(crashes, suspects[index].data, conditions)
            if not (crashes[-1].recovered or conditions.leaks or owner):
                self.fatal.append(suspects[index].data)
        return price

    def weigh(self, crashes: Crashes, data: bytes, conditions: Conditions) -> None:
        key = crashes, conditions
        if key not in self._claims:
            if len(self._claims) == REMEMBERED_LOGS:
                self._claims.clear()
            self._claims[key] = self.confirmer.claims(crashes, conditions)
        for claim in self._claims[key]:
            self._pursue(claim, data, conditions, crashes)

    def _pursue(self, claim: Claim, data: bytes, conditions: Conditions, crashes: Crashes) -> None:
        ledger = self.ledger
        if not ledger.wants(claim.id, claim.status) or (not claim.goal and len(ledger.crashes) >= MAX_OTHER_CRASHES):
            return
        # Another bug that looks the same must not use up the finding's tries.
        if not self.confirmer.is_witnessed(claim, data, conditions):
            return
        self._failures[claim.id] += 1
        tries = self._failures[claim.id]
        # A claim that keeps failing to confirm is tried ever more rarely.
        if tries > 8 and tries & (tries - 1):
            return
        if not claim.goal:
            # It is confirmed after the campaign, when the time for that is no finding's loss.
            ledger.prove(self.confirmer.proof(claim, data, conditions, crashes))
        elif proof := self.confirmer.confirm(claim, data, conditions):
            ledger.prove(proof)

    def _overheads(self) -> int:
        sanitized = self.confirmer.sanitized
        waits = int(sanitized.timeouts * MIN_TIMEOUT * costs.SECOND)
        return sanitized.forks * costs.SANITIZER_FORK + sanitized.starts * costs.SANITIZER_START + waits
