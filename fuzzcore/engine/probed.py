"""The fuzzing build of one harness, ready to serve batches."""

from analyzers.features import Feature
from fuzzcore.engine import layout
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.executor import Array, Executor
from fuzzcore.engine.layout import Complaint
from fuzzcore.engine.setup import Workshop

# Larger allocations return null, as they would on a small machine. A bug that needs this says so in its conditions.
ALLOCATION_CAP = 256 << 20

MODE_REASONS = {
    Complaint.NONE: "its memory is put back after each run",
    Complaint.THREADS: "it starts threads",
    Complaint.EARLY_THREADS: "it starts threads while it initializes",
    Complaint.FORKS: "it starts other processes",
    Complaint.LOADS_LIBRARIES: "it loads libraries while it runs",
    Complaint.LARGE_DATA: "it has too much data to copy back after each run",
    Complaint.OWN_MEMORY: "it maps or allocates memory by itself",
    Complaint.DESCRIPTORS: "it closes descriptors that it did not open",
    Complaint.UNSTABLE: "it does not behave the same twice when restored",
    Complaint.SWITCHED_OFF: "restore is switched off",
}


def open_executor(atlas: Atlas, workshop: Workshop) -> Executor:
    setup = atlas.setup
    sandbox, executable = workshop.sandbox(setup.fuzzing.tree), setup.fuzzing.harnesses[atlas.harness]
    executor = Executor(sandbox, executable, setup.limits.input, setup.limits.run, shared=atlas.dtypes["shared"])
    if not setup.uses(Feature.RESTORE):
        executor.fall_back(Complaint.SWITCHED_OFF)
    write_settings(executor.shared, atlas, min(ALLOCATION_CAP, setup.limits.memory))
    return executor


def write_settings(shared: Array, atlas: Atlas, allocation_cap: int) -> None:
    shared["counters"], shared["lines"], shared["fill"] = atlas.counters, len(atlas.plan.lines), layout.FILL
    shared["allocation_cap"], shared["memory_limit"] = allocation_cap, atlas.setup.limits.memory
