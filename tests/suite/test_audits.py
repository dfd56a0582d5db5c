"""Whole audits of the model-labelled suite give no wrong `validated`, and validate every real finding."""

import pytest

from tests.suite.markers import AUDITS, about, paired, prepare
from tests.support import audit


@pytest.fixture(scope="module", params=AUDITS)
def verdicts(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    config, labels = prepare(request.param, folder)
    # The traps keep a campaign going to its end, so each audit has only the runs that it needs, with a margin.
    executions = about(config.parent)["executions"]
    done = audit(config, "--out", folder / "out", "--jobs", 1, "--seed", 1, "--executions", executions)
    assert done.status == 1, done.output
    return paired(labels, done.findings, lambda finding: finding["report"])


def test_no_trap_is_validated(verdicts):
    assert [label.where for label, finding in verdicts if finding["validated"] and label.status != "validated"] == []


def test_every_real_finding_is_validated(verdicts):
    real = [(label.where, finding["status"]) for label, finding in verdicts if label.status == "validated"]
    assert [entry for entry in real if entry[1] != "validated"] == []


def test_every_trap_has_the_status_that_explains_it(verdicts):
    rest = [(label, finding["status"]) for label, finding in verdicts if label.status != "validated"]
    assert [(label.where, status) for label, status in rest if status != label.status] == []
