"""Paths from other machines resolve by the longest suffix of whole components."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analyzers.paths import PathIndex

CORE, NET, SPACED = "/p/src/core/util.c", "/p/src/net/util.c", "/p/my lib/Main.c"
INDEX = PathIndex([NET, CORE, SPACED])


@pytest.mark.parametrize(
    ("reported", "expected"),
    [
        (NET, (NET,)),
        ("net/util.c", (NET,)),
        ("./src//net/./util.c", (NET,)),
        ("/container/work/src/core/util.c", (CORE,)),
        ("../../src/net/util.c", (NET,)),
        ("src/net/../core/util.c", (CORE,)),
        ("C:\\ci\\src\\net\\util.c", (NET,)),
        ("C:\\CI\\SRC\\NET\\UTIL.C", (NET,)),
        ("C:\\CI\\Net\\util.c", (NET,)),
        ("file:///c:/ci/my%20lib/main.c", (SPACED,)),
        ("file:src/core/util.c", (CORE,)),
        ("file://host/share/net/util.c", (NET,)),
        ("util.c", (CORE, NET)),
        ("other/util.c", (CORE, NET)),
        ("til.c", ()),
        ("net/UTIL.c", ()),
        ("src/net", ()),
        ("", ()),
        ("/", ()),
    ],
)
def test_a_reported_path_resolves_to_the_files_with_the_longest_common_suffix(reported, expected):
    assert INDEX.candidates(reported) == expected


def test_an_exact_path_beats_a_longer_one_that_ends_in_it():
    assert PathIndex(["/src/a.c", "/vendor/src/a.c"]).candidates("/src/a.c") == ("/src/a.c",)


def test_a_windows_path_that_fits_as_it_is_spelled_ignores_other_cases():
    assert PathIndex(["/p/x/A.c", "/p/x/a.c"]).candidates("D:\\x\\a.c") == ("/p/x/a.c",)


NAMES = st.lists(st.sampled_from(["a", "b", "ab", "a.c", "b.c"]), min_size=1, max_size=4)


def shared(one, other):
    count = 0
    while count < min(len(one), len(other)) and one[-1 - count] == other[-1 - count]:
        count += 1
    return count


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(NAMES, min_size=1, max_size=8), NAMES, st.sampled_from(["/", "\\"]))
def test_candidates_are_what_a_search_of_every_file_gives(files, reported, separator):
    longest = max(shared(names, reported) for names in files)
    expected = {"/" + "/".join(names) for names in files if longest and shared(names, reported) == longest}
    index = PathIndex("/" + "/".join(names) for names in files)
    assert index.candidates(separator.join(reported)) == tuple(sorted(expected))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(NAMES, min_size=1, max_size=8))
def test_every_file_resolves_to_itself_alone(files):
    paths = ["/" + "/".join(names) for names in files]
    index = PathIndex(paths)
    assert [index.candidates(path) for path in paths] == [(path,) for path in paths]
