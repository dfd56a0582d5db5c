"""Times the writing of all outputs for many findings, and the opening of report.html in Chromium.

    python -m benchmarks.render_report [--findings 10000]

The findings are those of configs/stb-image, with their real flows, repeated over one source file for every 20 of them.
Their evidence is made up, at the size that a real audit gives.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from analyzers.evidence import Rung, VariableRange
from analyzers.model import Finding, Frame
from pipeline.ingest import ingest
from pipeline.render import write_all
from pipeline.verdicts import Verdicts
from tests.outputs import samples
from tests.outputs.browser import chromium

CONFIGS = Path(__file__).parent.parent / "configs"
WRITE_SECONDS, OPEN_SECONDS = 5.0, 2.0
FINDINGS_A_FILE = 20
REPEATS = 3
# A file as long as stb_image.h, and as many critical variables as the engine shows for a finding that it fuzzed.
SOURCE_REPEATS = 650
VARIABLES = 32


def large_audit(folder: Path, count: int) -> tuple[Verdicts, list[Finding]]:
    originals = ingest(
        [CONFIGS / "stb-image/clang.sarif", CONFIGS / "stb-image/pnm16.asan.txt"], CONFIGS, None
    ).findings
    (folder / "src").mkdir()
    findings, verdicts = [], []
    for number in range(count):
        file = f"src/unit{number // FINDINGS_A_FILE}.c"
        if not number % FINDINGS_A_FILE:
            (folder / file).write_text(samples.SOURCE * SOURCE_REPEATS)
        finding = replace(originals[number % len(originals)], id=f"{number:012x}")
        sample = samples.EVERY_STATUS[number % len(samples.EVERY_STATUS)]
        ladder = tuple(Rung(s.role, tuple(replace(f, file=file) for f in s.frames), 1) for s in finding.states)
        variables = tuple(
            VariableRange(Frame("stbi__create_png_image_raw", file, (finding.line or 0) + n, n), False, -n, number, n)
            for n in range(VARIABLES if sample.evidence.ladder else 0)
        )
        evidence = replace(sample.evidence, ladder=ladder, variables=variables)
        findings.append(finding)
        verdicts.append(
            replace(sample, id=finding.id, file=file, line=finding.line, message=finding.message, evidence=evidence)
        )
    return samples.audit(folder, verdicts), findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--findings", type=int, default=10_000)
    count = parser.parse_args().findings
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        out = Path(name)
        verdicts, findings = large_audit(out, count)
        writes, processor, opens = [], [], []
        for _ in range(REPEATS):
            started, used = time.perf_counter(), time.process_time()
            write_all(verdicts, findings, out)
            writes.append(time.perf_counter() - started)
            processor.append(time.process_time() - used)
            with browser.new_page() as page:
                started = time.perf_counter()
                page.goto((out / "report.html").as_uri())
                page.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
                opens.append(time.perf_counter() - started)
                if page.inner_text("#count") != f"{count:,} of {count:,}":
                    sys.exit("the report does not list every finding")
        for output in ("report.html", "verdicts.sarif", "summary.md"):
            print(f"{output:<15} {(out / output).stat().st_size / 1e6:6.2f} MB")
    written, used, opened = map(statistics.median, (writes, processor, opens))
    print(f"{count:,} findings, median of {REPEATS}:")
    print(f"written in {written:.2f} s, {used:.2f} s of it on the processor (goal: {WRITE_SECONDS:g} s)")
    print(f"opened in {opened:.2f} s (goal: {OPEN_SECONDS:g} s)")
    return int(written >= WRITE_SECONDS or opened >= OPEN_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
