"""Small projects to audit, and audits that a test can disturb while they run."""

import json
import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress

import psutil
import yaml

from tests.building.support import eventually
from tests.suite.markers import read_markers
from tests.support import BIN, ROOT, TIMEOUT, audit, write_files

QUICK = ("--jobs", 1, "--seed", 1, "--executions", 20_000)
OUTPUTS = ("verdicts.json", "verdicts.sarif", "report.html", "summary.md")
# Mounts made in it are seen by nobody else, and need no root.
NAMESPACE = ("unshare", "--map-root-user", "--mount")
HEADERS = "#include <stdint.h>\n#include <stdlib.h>\n#include <string.h>\n"
ENTRY = "int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)"
# Two bugs, and a line that never fails, which keeps a campaign going to its end.
PARSER = f"""{HEADERS}
static int share(int parts) {{
    return 100 / parts; //! validated division-by-zero `100 / parts` name=parts
}}
static int pick(int index) {{
    char *table = calloc(4, 1);
    int value = table[index]; //! validated out-of-bounds `table[index]`
    free(table);
    return value;
}}
static int halve(int number) {{
    return 100 / (number | 1); //! reached division-by-zero `100 / (number | 1)`
}}
volatile int sink;
{ENTRY} {{
    if (size < 2) return 0;
    if (data[0] == 'S') sink = share(data[1]);
    if (data[0] == 'P') sink = pick(data[1] & 7);
    if (data[0] == 'H') sink = halve(data[1]);
    return 0;
}}
"""
# No fuzzer gets past a comparison of this hash, so only a file that holds the word can.
HASH = """uint64_t hash(const uint8_t *data, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size && i < 12; i++) value = value * 1000003 + data[i];
    return value;
}"""
BUILD = "$CC $CFLAGS fuzz.c $LIB_FUZZING_ENGINE -o fuzz"


class Project:
    """A source tree that holds its configuration, its report and its output folder. Each build is logged beside it."""

    def __init__(self, folder, files=None, **settings):
        self.root, self.log = folder / "project", folder / "builds.log"
        self.config, self.out = self.root / "audit.yaml", self.root / "vouchfuzz-out"
        self.settings = {"build": BUILD, "harnesses": [{"run": "./fuzz"}], "reports": ["scan.sarif"], "budget": "5m"}
        write_files(self.root, {"labels.yaml": "{}", **(files or {"fuzz.c": PARSER})})
        self.configure(**settings)
        self.analyze()

    def configure(self, **settings):
        self.settings |= settings
        logged = f"echo $SANITIZER >> {self.log}; {self.settings['build']}"
        self.config.write_text(yaml.safe_dump(self.settings | {"build": logged}))

    def analyze(self):
        """Write the report that the markers in the sources describe."""
        sources = self.root.with_name("marked")
        shutil.rmtree(sources, ignore_errors=True)
        write_files(
            sources, {path.name: path.read_bytes() for path in [*self.root.glob("*.c*"), *self.root.glob("l*")]}
        )
        runs, _ = read_markers(sources)
        (self.root / "scan.sarif").write_text(json.dumps({"version": "2.1.0", "runs": runs}))

    def edit(self, old, new):
        path = self.root / "fuzz.c"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def audit(self, *args, **options):
        done = audit(self.config, *QUICK, *args, **options)
        assert "Traceback" not in done.output, done.output
        return done

    def builds(self):
        """The sanitizer of each build since the last call."""
        made = sorted(self.log.read_text().split()) if self.log.exists() else []
        self.log.unlink(missing_ok=True)
        return made

    def reproducers(self):
        return {path.stem: path.with_suffix("").read_bytes() for path in self.out.glob("reproducers/*.json")}

    def corpus(self):
        return {path.read_bytes() for path in self.out.glob("corpus/*/[!.]*")}

    def jobs(self):
        """How many fuzzing jobs of the latest audit have told their progress."""
        told = 0
        for path in self.out.glob("work/runs/*/progress/*.json"):
            with suppress(OSError):
                told += b'"type":"job"' in path.read_bytes()
        return told

    def forget(self):
        """Leave only the builds."""
        for name in ("corpus", "reproducers", "crashes", "previous", "work/runs"):
            shutil.rmtree(self.out / name, ignore_errors=True)
        for name in (*OUTPUTS, "work/code.json"):
            (self.out / name).unlink(missing_ok=True)


def hashed(word):
    value = 0
    for byte in word:
        value = (value * 1_000_003 + byte) % 2**64
    return f"{value}ull"


def copy_config(name, folder):
    return shutil.copytree(ROOT / "configs" / name, folder / name, ignore=shutil.ignore_patterns("vouchfuzz-out"))


def statuses(findings):
    return [finding["status"] for finding in findings]


def luigi(*args, **options):
    with Running("luigi", *args, **options) as running:
        return running.finish()


class Running:
    """A command in the background. Its descendants are known by a variable, or by the folder they were started for."""

    def __init__(self, command, *args, env=None, **options):
        self.mark, self.output = uuid.uuid4().hex, tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [BIN / command, *map(str, args)],
            env={**(env or os.environ), "TEST_MARK": self.mark},
            stdout=self.output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.output.close()

    def until(self, condition):
        assert eventually(lambda: condition() or self.process.poll() is not None, TIMEOUT)
        assert self.process.poll() is None, self.finish()

    def finish(self):
        status = self.process.wait(TIMEOUT)
        self.output.seek(0)
        return status, self.output.read()

    def survivors(self, folder=None):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                names_folder = folder and str(folder) in " ".join(process.cmdline())
                if names_folder or process.environ().get("TEST_MARK") == self.mark:
                    found.append(process)
        return found


@contextmanager
def small_disk(folder, megabytes):
    """A tmpfs in a mount namespace of its own. Yields the command that enters it, and where it is seen from here."""
    folder.mkdir()
    script = f'mount -t tmpfs -o size={megabytes}m none "$0" && echo mounted && exec cat'
    command = [*NAMESPACE, "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        mounted = keeper.stdout.readline()
        enter = ["nsenter", "--target", str(keeper.pid), "--user", "--mount", "--preserve-credentials"]
        yield (enter, type(folder)(f"/proc/{keeper.pid}/root{folder}")) if mounted else None
