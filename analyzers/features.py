"""The parts of the method that `--without` switches off."""

from enum import StrEnum


class Feature(StrEnum):
    # SDFuzz
    REQUIRED_CODE = "required-code"
    TERMINATION = "termination"
    STATE_SCORE = "state-score"
    DISTANCE = "distance"
    # CSFuzz
    CRITICAL_VARIABLES = "critical-variables"
    ADAPTIVE_RANGES = "adaptive-ranges"
    CORPUS_CHOICE = "corpus-choice"
    STATE_PRIORITY = "state-priority"
    EXPLOITATION = "exploitation"
    # Ours
    OBJECT_BINDING = "object-binding"
    REFOCUS = "refocus"
    LEARNT_EDGES = "learnt-edges"
    UNPRUNED_SHARE = "unpruned-share"
    HEADROOM = "headroom"
    OPERANDS = "operands"
    CLOSENESS = "closeness"
    DICTIONARY = "dictionary"
    GROWTH = "growth"
    SPLICE = "splice"
    SLOW_CUTS = "slow-cuts"
    SANITIZER_SHARE = "sanitizer-share"
    RESTORE = "restore"


SDFUZZ = frozenset({Feature.REQUIRED_CODE, Feature.TERMINATION, Feature.STATE_SCORE, Feature.DISTANCE})
CSFUZZ = frozenset(
    {
        Feature.CRITICAL_VARIABLES,
        Feature.ADAPTIVE_RANGES,
        Feature.CORPUS_CHOICE,
        Feature.STATE_PRIORITY,
        Feature.EXPLOITATION,
    }
)
