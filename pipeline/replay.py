"""`vouchfuzz replay`: one stored input on the sanitizer build, under the conditions that it needs."""

from pathlib import Path

from analyzers.errors import InputError
from fuzzcore.engine.sanitized import Sanitized
from fuzzcore.engine.setup import workshop
from fuzzcore.engine.vault import Vault
from fuzzcore.symbolize import Symbolizer
from pipeline.render.text import printable
from pipeline.run import latest_run
from pipeline.stages import load_setup
from pipeline.store import Store


def replay(out: Path, name: str) -> int:
    """Prints the sanitizer's report. Returns 1 if there was one, as an audit does."""
    store = Store(out.resolve())
    store.check()
    proof = next((proof for proof in Vault(store.out, store.work).stored() if proof.id == name), None)
    if proof is None:
        raise InputError(f"{out} has no reproducer for {name}; the ids are in its verdicts.json")
    run = latest_run(store)
    if run is None or run.config.out != str(store.out) or not run.result(proof.conditions.sanitizer).exists():
        raise InputError(f"{out} holds no finished build; run the audit into it again first")
    setup = load_setup(run)
    runs = [harness.run for harness in setup.fuzzing.harnesses]
    if proof.harness not in runs or proof.conditions.sanitizer not in setup.sanitized:
        raise InputError(f"the last audit did not build what {name} needs: `{proof.harness}`")
    print(printable(f"Running {proof.harness} on {proof.path} ({len(proof.data)} bytes)"))
    for condition in proof.conditions.describe():
        print(f"Condition: {condition}")
    with (
        workshop(run.folder / "scratch", setup.limits) as shop,
        Symbolizer(shop.toolchain.tool("llvm-symbolizer")) as symbolizer,
    ):
        sanitized = Sanitized(setup.sanitized, runs.index(proof.harness), shop, symbolizer)
        crashes = sanitized.fresh(proof.data, proof.conditions).crashes
    print(printable("\n".join(crash.text for crash in crashes)) or "The sanitizer reported nothing.")
    return int(bool(crashes))
