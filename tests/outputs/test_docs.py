"""The page on configuration matches the configuration."""

import re

import msgspec
import pytest
import yaml

from pipeline import config
from pipeline.yamlfile import convert
from tests.support import ROOT

PAGE = (ROOT / "docs/configuration.md").read_text()
EXAMPLES = [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: next(iter(example)))
def test_every_example_is_valid_and_the_limits_shown_are_the_defaults(example):
    assert convert(EXAMPLES[0] | example, config.AuditFile).limits == config.LimitsEntry()


def test_every_key_is_documented():
    fields = (*msgspec.structs.fields(config.AuditFile), *msgspec.structs.fields(config.HarnessEntry))
    assert [field.name for field in fields if f"| `{field.name}` |" not in PAGE] == []
