"""The stages before fuzzing, as plain functions from the results of earlier stages to their own."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from analyzers.features import Feature
from analyzers.locate import locate
from analyzers.model import BugClass, Finding
from analyzers.plan import Plan, plan
from analyzers.program import Program
from analyzers.target import Target
from fuzzcore.build import sanitizers
from fuzzcore.build.bitcode import read_program
from fuzzcore.build.fuzzing import build_for_fuzzing, capture_for_fuzzing
from fuzzcore.build.model import Build
from fuzzcore.build.sanitizers import Sanitizer, SanitizerBuild
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.build.tree import list_files
from fuzzcore.engine.setup import Limits, Setup
from fuzzcore.files import digest, load, save
from fuzzcore.seeds import check_seeds, read_dictionary
from pipeline import keys
from pipeline.ingest import Ingested, ingest
from pipeline.run import Run
from pipeline.store import load_or


class Captured(Struct, frozen=True):
    build: Build
    program: Program


class Linked(Struct, frozen=True):
    """A sanitizer build with our driver in it, or none if no finding needs this sanitizer."""

    build: SanitizerBuild | None = None


def read_reports(run: Run) -> Ingested:
    config = run.config
    reports = [Path(report) for report in config.reports]
    return ingest(reports, Path(config.folder), Path(config.source), config.filters, config.classes)


def capture_build(run: Run) -> Captured:
    # Fuzzing reads these, but a mistake in them is told before a long build.
    for harness in run.config.harnesses:
        check_seeds(harness.seeds, run.config.limits.input)
        if harness.dictionary:
            read_dictionary(harness.dictionary)
    toolchain = Toolchain.find()
    build = capture_for_fuzzing(run.recipe, run.build_folder("fuzzing"), toolchain)
    program = read_program([Path(path) for _, path in sorted(build.units.items())], toolchain, build.headers)
    keys.note_outside_files(run.config, run.store, (*program.files, *build.outside))
    return Captured(build, program)


def make_plan(run: Run) -> Plan:
    captured = load(run.result("capture"), Captured)
    program = captured.program
    targets = _place(run, captured.build, load(run.result("ingest"), Ingested).findings, program)
    numbers = {unit.digest: number for number, unit in enumerate(program.units)}
    harnesses = [sorted(numbers[unit] for unit in harness.units) for harness in captured.build.harnesses]
    return plan(targets, program, harnesses, selective=Feature.REQUIRED_CODE not in run.config.without)


def instrument(run: Run) -> bool:
    captured, planned = load(run.result("capture"), Captured), load(run.result("plan"), Plan)
    if planned.goals:
        build_for_fuzzing(captured.build, captured.program, planned, Toolchain.find())
    return bool(planned.goals)


def compile_with(run: Run, sanitizer: Sanitizer, findings: Sequence[Finding]) -> Build | None:
    """The user's build under a sanitizer, if the findings need it. It is kept while source and flags stay the same."""
    observable = [finding for finding in findings if finding.bug_class != BugClass.NONE]
    flags = sanitizers.needed(observable).get(sanitizer)
    if not observable or flags is None:
        return None
    folder = run.build_folder(sanitizer)
    record = folder / f"{digest(run.source_key, flags)}.json"
    if not (build := load_or(record, Build, None)):
        # First, so that no record outlives the build that it describes.
        for other in folder.glob("*.json"):
            other.unlink()
        save(record, build := sanitizers.capture_sanitized(run.recipe, folder, Toolchain.find(), sanitizer, flags))
    return build


def compile_address(run: Run) -> bool:
    """Nearly every audit needs this build, so it starts before the plan can say so."""
    return compile_with(run, Sanitizer.ADDRESS, load(run.result("ingest"), Ingested).findings) is not None


def sanitize(run: Run, sanitizer: Sanitizer) -> Linked:
    planned = load(run.result("plan"), Plan)
    targets = [planned.target_of(goal) for goal in planned.goals]
    deciding = planned.targets if sanitizer == Sanitizer.ADDRESS else targets
    build = compile_with(run, sanitizer, [target.finding for target in deciding]) if targets else None
    if build is None:
        return Linked()

    def place(findings: Sequence[Finding], program: Program) -> Sequence[Target]:
        return _place(run, build, findings, program)

    return Linked(sanitizers.finish(build, sanitizer, targets, place, Toolchain.find()))


def load_setup(run: Run) -> Setup:
    captured, limits = load(run.result("capture"), Captured), run.config.limits
    builds = {sanitizer: load(run.result(sanitizer), Linked).build for sanitizer in Sanitizer}
    return Setup(
        program=captured.program,
        plan=load(run.result("plan"), Plan),
        fuzzing=captured.build,
        sanitized={sanitizer: build for sanitizer, build in builds.items() if build},
        limits=Limits(limits.input, limits.memory, limits.run, limits.scratch, run.config.confine),
        without=frozenset(run.config.without),
    )


def _place(run: Run, build: Build, findings: Sequence[Finding], program: Program) -> Sequence[Target]:
    source = Path(run.config.source)

    def read(file: str) -> bytes:
        """As it was compiled: the build may have generated or patched it in its copy of the tree."""
        path = Path(file)
        copied = Path(build.tree, path.relative_to(source)) if path.is_relative_to(source) else path
        return (copied if copied.is_file() else path).read_bytes()

    return locate(findings, program, [str(source / file) for file in list_files(source, [run.config.out])], read)
