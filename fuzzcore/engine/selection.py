"""Which input the next batch is made from. Every batch gets the same time, so an input's energy is its turns."""

from random import Random
from typing import NamedTuple

import numpy as np

from analyzers.features import Feature
from fuzzcore.engine.corpus import NOBODY, Corpus, Entry
from fuzzcore.engine.costs import MICROSECOND
from fuzzcore.engine.executor import Array
from fuzzcore.engine.focus import WAITING_SLOTS, Focus
from fuzzcore.engine.layout import COMPARE_SLOTS
from fuzzcore.engine.setup import Setup

# CSFuzz switches between the stages with a fixed probability.
EXPLOITATION = 0.6
# The most of all batches that go to leaders, while those are new. A leader's claim fades with its turns.
LEADER_SHARE = 0.3
# How much less an input is worth for each better score that others have, and for each step of distance.
SCORE_STEP = 0.125
DISTANCE_STEP = 0.25
TRIVIAL = 4 * MICROSECOND


class Pick(NamedTuple):
    entry: Entry
    from_states: bool = False


def promise(costs: Array, edges: Array) -> Array:
    """Inputs that run more code get more turns. Costly ones get fewer, as do trivial ones, which a turn exhausts."""
    typical = max(np.exp(np.log(costs).mean()), TRIVIAL)
    speed = np.clip(np.minimum(np.sqrt(typical / costs), costs / TRIVIAL), 0.1, 1.5)
    factor: Array = speed * np.sqrt((edges + 1) / (edges.max() + 1))
    return factor


class Selector:
    def __init__(self, setup: Setup, corpus: Corpus, random: Random) -> None:
        self.uses, self.corpus, self.random = setup.uses, corpus, random
        # The weights of each stage, with what they were computed from.
        self._exploring: tuple[object, Array] = (None, np.zeros(0))
        self._exploiting: tuple[object, Array] = (None, np.zeros(0))

    def pick(self, focus: Focus, required: Array) -> Pick:
        chance = self.random.random
        if focus.leaders:
            turns = {leader: _leader_turns(slot, leader) for (slot, _), leader in sorted(focus.leaders.items())}
            leader = min(turns, key=turns.__getitem__)
            if chance() * (1 + turns[leader] / 4) ** 0.5 < LEADER_SHARE:
                return Pick(leader)
        if focus.states and chance() > focus.choice.probability:
            return Pick(focus.states.pick(self.random), from_states=True)
        if focus.ranked and self.uses(Feature.EXPLOITATION) and chance() < EXPLOITATION:
            return Pick(self._exploit(focus))
        return Pick(self.explore(focus, required))

    def explore(self, key: object, required: Array) -> Entry:
        """The cheapest inputs through the required edges take turns, whatever their distance."""
        corpus, table = self.corpus, self.corpus.table
        if self._exploring[0] != (key, len(corpus)):
            champions = corpus.champions[required & (corpus.champions != NOBODY)]
            owned = np.bincount(champions, minlength=len(corpus))
            weights = (0.02 + np.log2(1 + np.minimum(owned, 7))) * promise(table["cost"], table["edges"])
            self._exploring = (key, len(corpus)), weights
        return corpus.entries[_next(self._exploring[1] * table["worth"], table["picks"])]

    def _exploit(self, focus: Focus) -> Entry:
        """SDFuzz's ranking: by state score first, then by distance."""
        ranked, table = focus.ranked, self.corpus.table
        numbers = ranked["number"]
        if self._exploiting[0] != (focus, len(ranked)):
            scores = ranked["score"] * self.uses(Feature.STATE_SCORE)
            levels, level = np.unique(-scores, return_inverse=True)
            nearest = np.full(len(levels), np.inf)
            np.minimum.at(nearest, level, ranked["distance"])
            behind = (ranked["distance"] - nearest[level]) * self.uses(Feature.DISTANCE)
            weights = SCORE_STEP**level / (1 + DISTANCE_STEP * behind) ** 2
            weights *= promise(table["cost"][numbers], table["edges"][numbers])
            # A crowd of inputs with a low score must not outweigh the few with a high one.
            weights /= np.sqrt(np.bincount(level))[level]
            self._exploiting = (focus, len(ranked)), weights
        return self.corpus.entries[int(numbers[_next(self._exploiting[1] * table["worth"][numbers], ranked["picks"])])]


def _next(weights: Array, picks: Array) -> int:
    """Whichever is furthest behind its share of the turns. A new input has had none, and so goes first."""
    chosen = int(np.argmax(weights / (picks + 1)))
    picks[chosen] += 1
    return chosen


def _leader_turns(slot: int, leader: Entry) -> int:
    """Headroom at the target itself is worth more turns than closeness at a branch on the way, or at any other."""
    if slot in WAITING_SLOTS:
        return 8 * (leader.picks + 1)
    return leader.picks * (3 if slot < COMPARE_SLOTS else 1)
