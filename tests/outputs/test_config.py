"""A configuration loads to checked values, or fails with its file, its key and the fix."""

import json
import os
from pathlib import Path

import jsonschema
import pytest
import yaml

from analyzers.errors import InputError
from analyzers.features import Feature
from analyzers.model import BugClass
from pipeline import config

CONFIGS = Path(__file__).parents[2] / "configs"
MINIMAL = "build: make\nharnesses:\n  - run: ./fuzz\nreports: [a.sarif]\n"


@pytest.fixture
def load(tmp_path):
    (tmp_path / "a.sarif").touch()

    def load(text=MINIMAL, encoding="utf-8", **overrides):
        (tmp_path / "audit.yaml").write_bytes(text.encode(encoding))
        return config.load(tmp_path / "audit.yaml", **overrides)

    return load


def test_defaults_are_the_documented_ones(load, tmp_path):
    loaded = load()
    assert loaded.source == loaded.folder == str(tmp_path)
    assert loaded.out == str(tmp_path / "vouchfuzz-out")
    assert (loaded.budget, loaded.fail_on, loaded.confine) == (600, "any", True)
    assert 1 <= loaded.jobs <= len(os.sched_getaffinity(0))
    assert loaded.limits == config.Limits(input=1 << 20, memory=5 << 29, run=25, scratch=1 << 30, build=7200)


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("90s", 90), ("10m", 600), ("1h30m", 5400), ("45", 45), ("0.5", 0.5), ("2 minutes", 120), ("010", 10)],
)
def test_times_are_read_with_their_units(load, written, seconds):
    assert load(f"{MINIMAL}budget: {written}").budget == load(budget=written).budget == seconds


@pytest.mark.parametrize(("written", "size"), [("64 KiB", 65536), ("2kB", 2000), ("1M", 1 << 20), ("100 B", 100)])
def test_sizes_are_read_with_their_units(load, written, size):
    assert load(f"{MINIMAL}limits:\n  input: {written}").limits.input == size


def test_globs_keep_their_order_and_skip_the_output_folder(load, tmp_path):
    for name in ("z/2.txt", "z/1.txt", "vouchfuzz-out/verdicts.sarif", "odd[1].log"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    loaded = load(MINIMAL.replace("[a.sarif]", '["z/*.txt", "**/*.sarif", z/1.txt, "odd[1].log"]'))
    assert [os.path.relpath(path, tmp_path) for path in loaded.reports] == [
        "z/1.txt",
        "z/2.txt",
        "a.sarif",
        "odd[1].log",
    ]


@pytest.mark.parametrize("seeds", ["seeds/", "[seeds]"])
def test_seeds_are_one_path_or_a_list(load, tmp_path, seeds):
    (tmp_path / "seeds").mkdir()
    assert load(MINIMAL.replace("./fuzz", f"./fuzz\n    seeds: {seeds}")).harnesses[0].seeds == (
        str(tmp_path / "seeds"),
    )


def test_the_command_line_wins_and_its_paths_start_where_it_is_typed(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path.parent)
    loaded = load(f"{MINIMAL}seed: 3\njobs: 5", out="o", seed=0, jobs=None, executions="7", without="restore, splice")
    assert (loaded.out, loaded.seed, loaded.jobs, loaded.executions) == (str(tmp_path.parent / "o"), 0, 5, 7)
    assert loaded.without == (Feature.RESTORE, Feature.SPLICE)


def test_a_rule_id_that_looks_like_a_number_can_be_given_a_class(load):
    assert load(f"{MINIMAL}classes: {{476: null-dereference}}").classes == {"476": BugClass.NULL_DEREFERENCE}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    assert load(f"# é\n{MINIMAL}".replace("\n", "\r\n"), encoding) == load()


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
MISTAKES = [
    (MINIMAL + "budgte: 1m", ":5: budgte: unknown key 'budgte'; did you mean 'budget'?"),
    (MINIMAL + "build: cmake", ":5: build: duplicate key, first given on line 1"),
    (
        MINIMAL.replace("./fuzz", "./fuzz\n    seed: x"),
        ":4: harnesses[0].seed: unknown key 'seed'; did you mean 'seeds'",
    ),
    (MINIMAL.replace("make", "true"), ":1: build: expected text, got true or false; if you mean the text, put it in"),
    (MINIMAL.replace("make", ""), ":1: build: missing or empty"),
    (MINIMAL.replace("make", '"a\\0"'), ":1: build: holds an escape that is no character"),
    (MINIMAL.replace("- run", "run"), ":2: harnesses: expected a list, got a mapping of keys; start each item"),
    (MINIMAL.replace("./fuzz", "./fuzz | wc"), ":3: harnesses[0].run: './fuzz | wc' holds the shell syntax"),
    (MINIMAL.replace("./fuzz", "./fuzz\n    seeds: gone"), ":4: harnesses[0].seeds: nothing matches"),
    (MINIMAL.replace("./fuzz", "./fuzz\n    dictionary: gone"), "gone is not a file"),
    (MINIMAL.replace("a.sarif", 'a.sarif, "*.txt"'), ":4: reports[1]: nothing matches"),
    (MINIMAL.replace("a.sarif", "."), "is a folder; name its files"),
    (MINIMAL.replace("a.sarif", ""), ":4: reports: is empty"),
    (MINIMAL.replace("a.sarif", "*.sarif"), ":4: not valid YAML"),
    (MINIMAL + "budget: 1:30", ":5: budget: '1:30' is not a time; write it as 90s"),
    (MINIMAL + "budget: .nan", ":5: budget: must be more than 0"),
    (MINIMAL + "jobs: 0", ":5: jobs: expected a whole number >= 1"),
    (MINIMAL + "jobs: !!int x", "holds a value that YAML cannot read"),
    (MINIMAL + "source: gone", "gone is not a folder"),
    (MINIMAL + "out: .", ":5: out: is the source tree"),
    (MINIMAL + "without: [restor]", ":5: without[0]: unknown value 'restor'; did you mean 'restore'?"),
    (MINIMAL + "classes: {a.b: lek}", ":5: classes.a.b: unknown value 'lek'; did you mean 'leak'?"),
    (MINIMAL + "limits: {memory: 2048}", ":5: limits.memory: 2048 is not a size with a unit"),
    (BOMB, "aliases expand to more than 100,000 values"),
    ("a: &a [*a]", "an alias contains itself"),
    ("#" * (2 << 20), "over the limit of 1 MiB"),
    ("", "must be a mapping"),
]


@pytest.mark.parametrize(("text", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_names_the_file_the_key_and_the_fix(load, tmp_path, text, message):
    with pytest.raises(InputError) as caught:
        load(text)
    assert str(caught.value).startswith(str(tmp_path / "audit.yaml"))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"budget": "soon"}, "--budget: 'soon' is not a time"),
        ({"jobs": "many"}, "--jobs: expected a whole number"),
        ({"fail_on": "old"}, "--fail-on: unknown value 'old'; use one of: any, new"),
    ],
)
def test_a_mistake_on_the_command_line_names_the_option(load, overrides, message):
    with pytest.raises(InputError, match=f"^{message}"):
        load(**overrides)


def test_a_missing_file_points_to_init(tmp_path):
    with pytest.raises(InputError, match="vouchfuzz init"):
        config.load(tmp_path / "audit.yaml")


def test_the_committed_schema_is_current():
    assert json.loads((CONFIGS / "audit.schema.json").read_text()) == config.schema(), "run scripts/write-schema"


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*/audit.yaml")), ids=lambda path: path.parent.name)
def test_the_schema_accepts_a_shipped_configuration_but_no_stray_key(path):
    document = yaml.safe_load(path.read_bytes())
    jsonschema.validate(document, config.schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document | {"stray": 1}, config.schema())
