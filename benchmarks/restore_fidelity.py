"""Checks that each input of an audit's corpus covers in a restored process what it covers in a fresh one.

python -m benchmarks.restore_fidelity OUT [OUT ...]

The restored process runs the whole corpus, and then again backwards. The fresh one is started anew for each input.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from analyzers.errors import AuditError, InputError
from analyzers.features import Feature
from fuzzcore.engine import costs, tables
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.executor import Executor
from fuzzcore.engine.layout import Complaint, Task
from fuzzcore.engine.probed import MODE_REASONS, open_executor
from fuzzcore.engine.setup import Workshop, workshop
from fuzzcore.engine.vault import Vault
from fuzzcore.files import digest
from pipeline.run import latest_run
from pipeline.stages import load_setup
from pipeline.store import Store

# Fuel ends a slow input at the same point in both processes.
FUEL = costs.SECOND
# A run's outcome, and a hash of how often it took each edge.
Coverage = tuple[int, int]


class Fidelity(NamedTuple):
    inputs: int
    different: list[bytes]
    # Inputs that differ between two fresh processes too, as they do if the program reads the clock.
    erratic: int
    # Why the program was not restored, if it was not.
    complaint: Complaint


def compare(atlas: Atlas, shop: Workshop, inputs: Sequence[bytes]) -> Fidelity:
    with open_executor(atlas, shop) as restored, open_executor(atlas, shop) as fresh:
        fresh.fall_back(Complaint.SWITCHED_OFF)

        def afresh(data: bytes) -> Coverage:
            fresh.stop()
            return next(_coverage(fresh, atlas, [data]))

        forwards, backwards = (list(_coverage(restored, atlas, order)) for order in (inputs, inputs[::-1]))
        different, erratic = [], 0
        for data, *found in zip(inputs, forwards, reversed(backwards), strict=True):
            if found != [expected := afresh(data)] * 2:
                if afresh(data) == expected:
                    different.append(data)
                else:
                    erratic += 1
        return Fidelity(len(inputs), different, erratic, restored.complaint)


def _coverage(executor: Executor, atlas: Atlas, inputs: Sequence[bytes]) -> Iterator[Coverage]:
    executor.shared["focus"] = tables.open_record(atlas)
    while inputs:
        done = executor.run(executor.load(inputs), atlas.setup.limits.run, Task.MEASURE, FUEL)
        yield from executor.results[["outcome", "path"]][:done].tolist()
        inputs = inputs[done:]


def check(out: Path) -> Iterator[tuple[str, Fidelity]]:
    store = Store(out.resolve())
    store.check()
    if (run := latest_run(store)) is None:
        raise InputError(f"no audit has run in {out}")
    setup, vault = load_setup(run), Vault(store.out, run.folder)
    if Feature.RESTORE in setup.without:
        raise InputError(f"the audit in {out} ran without restore")
    with tempfile.TemporaryDirectory() as folder, workshop(Path(folder), setup.limits) as shop:
        for number, harness in enumerate(setup.fuzzing.harnesses):
            inputs = vault.new_inputs(vault.corpus(harness.run), setup.limits.input)
            yield harness.run, compare(Atlas(setup, number), shop, inputs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("outs", metavar="OUT", nargs="+", type=Path, help="the output folder of a finished audit")
    is_faithful = True
    try:
        for out in parser.parse_args().outs:
            for harness, found in check(out):
                counts = f"{len(found.different)} of {found.inputs:,} inputs differ, {found.erratic} are erratic"
                forked = f"; it is forked, since {MODE_REASONS[found.complaint]}" if found.complaint else ""
                print(f"{out}: {harness}: {counts}{forked}", *map(digest, found.different), sep="\n  ")
                is_faithful &= not found.different
    except AuditError as error:
        parser.error(str(error))
    return int(not is_faithful)


if __name__ == "__main__":
    sys.exit(main())
