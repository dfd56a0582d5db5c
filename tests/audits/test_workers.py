"""Audits on Luigi's central scheduler, and as part of a user's own pipeline."""

import json
import os
import socket
from urllib.request import ProxyHandler, build_opener

import pytest

from fuzzcore.files import write_atomic
from tests.audits.support import ENTRY, HASH, HEADERS, Project, Running, hashed, luigi, statuses
from tests.building.support import eventually
from tests.support import ROOT

KEY = b"the-only-key"
LOCKED = f"""{HEADERS}{HASH}
volatile int sink, zero;
{ENTRY} {{
    if (size && data[0] == 'A')
        sink = 1 / zero; //! validated division-by-zero name=open
    if (hash(data, size) == {hashed(KEY)})
        sink = 2 / zero; //! validated division-by-zero name=locked
    return 0;
}}"""
PIPELINE = """
import json, luigi, pipeline

class Count(luigi.Task):
    config = luigi.Parameter()

    def requires(self):
        return pipeline.Audit(config=self.config, jobs="1", seed="1", executions="20000")

    def output(self):
        return luigi.LocalTarget("count.txt")

    def run(self):
        with self.input().open() as verdicts, self.output().open("w") as count:
            count.write(str(sum(finding["validated"] for finding in json.load(verdicts)["findings"])))
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A luigid with Luigi's own defaults."""
    folder, port = tmp_path_factory.mktemp("luigid"), free_port()

    def answers():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    options = ("--address", "127.0.0.1", "--port", port, "--state-path", folder / "state", "--logdir", folder)
    with Running("luigid", *options, cwd=folder) as luigid:
        luigid.until(answers)
        yield f"http://127.0.0.1:{port}"


def tasks(url):
    with build_opener(ProxyHandler({})).open(f"{url}/api/task_list", timeout=60) as answer:
        return list(json.load(answer)["response"].values())


def shown(url, project):
    """The status messages of the audit's shards, as Luigi's page has them."""
    ours = [task for task in tasks(url) if task["name"] == "Fuzz" and str(project.out) in task["params"]["folder"]]
    return [task["status_message"] for task in ours if task["status_message"]]


def test_workers_join_and_leave_and_the_one_that_remains_completes_the_verdicts(url, tmp_path):
    project = Project(tmp_path, {"fuzz.c": LOCKED})
    command = ("vouchfuzz", "audit", project.config, "--scheduler", url, "--budget", "9m", "--jobs", 1)
    with Running(*command) as killed, Running(*command) as stopped, Running(*command) as last:
        last.until(lambda: sum("1 validated" in message for message in shown(url, project)) == 3)
        killed.process.kill()
        stopped.process.terminate()
        left = stopped.finish()
        assert eventually(lambda: not killed.survivors())
        # As another shard would pass it on. With it, nothing is left to decide.
        (corpus,) = project.out.glob("corpus/*")
        write_atomic(corpus / "key", KEY)
        status, output = last.finish()
    assert (left[0], "the others go on" in left[1]) == (3, True), left
    assert status == 1, output
    verdicts = json.loads((project.out / "verdicts.json").read_text())
    assert (statuses(verdicts["findings"]), verdicts["audit"]["ended"]) == (["validated"] * 2, "decided")
    assert project.builds() == ["address", "none"]


def test_plain_luigi_workers_take_over_a_lost_build_and_all_succeed(url, tmp_path):
    # The first build hangs, and its worker is killed.
    hang = f"if mkdir {tmp_path}/hung; then sleep 600; fi"
    project = Project(tmp_path, build=f"{hang}; $CC $CFLAGS fuzz.c $LIB_FUZZING_ENGINE -o fuzz", executions=50_000)
    command = ("--module", "pipeline", "Audit", "--config", project.config, "--scheduler-url", url, "--jobs", 1)
    env = {**os.environ, "LUIGI_CONFIG_PATH": str(ROOT / "examples/luigi.cfg")}

    def workers():
        return sum(task["name"] == "Audit" and task["params"]["config"] == str(project.config) for task in tasks(url))

    with Running("luigi", *command, env=env) as lost:
        lost.until((tmp_path / "hung").exists)
        with Running("luigi", *command, env=env) as one, Running("luigi", *command, env=env) as other:
            one.until(lambda: workers() == 3)
            lost.process.kill()
            ends = [one.finish(), other.finish()]
    assert [status for status, _ in ends] == [0, 0], ends
    assert len(project.builds()) == 3
    verdicts = json.loads((project.out / "verdicts.json").read_text())
    assert statuses(verdicts["findings"]) == ["validated", "validated", "reached"]


def test_a_scheduler_that_does_not_answer_is_named_at_once(tmp_path):
    project = Project(tmp_path)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = project.audit("--scheduler", f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert (done.status, "no luigid answers" in done.output, project.out.exists()) == (3, True, False)


def test_a_users_own_task_can_require_an_audit(parser, tmp_path):
    (tmp_path / "nightly.py").write_text(PIPELINE)
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}
    status, output = luigi(
        "--module", "nightly", "Count", "--config", parser.config, "--local-scheduler", env=env, cwd=tmp_path
    )
    assert status == 0, output
    assert (tmp_path / "count.txt").read_text() == "2"
