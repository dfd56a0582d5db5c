"""Time as the campaign counts it. Fuel is the same on every run and machine, so decisions that rest on it are too."""

# About what a current processor does.
MICROSECOND = 3000
MILLISECOND = 1000 * MICROSECOND
SECOND = 1000 * MILLISECOND
# What a seed may take before it counts as slow.
SEED = SECOND

# What a run costs outside the instrumented code, by how it is made.
FILE_INPUT = 12 * MICROSECOND
FORK = 300 * MICROSECOND
SANITIZER_FORK = 2 * MILLISECOND
SANITIZER_START = 20 * MILLISECOND
SANITIZER_RUN = 10 * MICROSECOND
# An unoptimized sanitizer build against the fuzzing build.
SANITIZER_SLOWDOWN = 12


def sanitized(cost: int) -> int:
    """What a run of this cost takes on a sanitizer build."""
    return cost * SANITIZER_SLOWDOWN + SANITIZER_RUN
