"""Ids stay with their findings."""

import re

from tests.readers.support import ids, location, log, result, sample, step


def test_an_id_survives_shifted_lines_and_another_checkout():
    def report(line, root):
        message = f"freed at {root}/a.c:{line - 2}, line {line - 1}"
        return log(result(message=message, locations=[location(line, f"{root}/a.c")], fingerprints={"v1": str(line)}))

    assert ids(report(10, "/home/me")) == ids(report(75, "/ci/job/7"))


def test_a_dumps_id_survives_another_run():
    text = sample("asan/clang-overflow.txt")
    again = text.replace("17311", "99").replace("0x5578", "0x61aa").replace("0 bytes after", "3 bytes before")
    assert ids(text) == ids(again.replace("util.c:11", "util.c:14"))


def test_the_same_result_twice_is_two_findings_and_the_first_keeps_its_id():
    [single] = ids(log(result()))
    assert ids(log(result(), result())) == [single, f"{single}-2"]
    assert re.fullmatch(r"[0-9a-f]{10}", single)


def test_findings_in_different_functions_or_columns_do_not_affect_each_other():
    places = [location(function="f"), location(function="g"), location(function="g", startColumn=4)]
    given = [result(locations=[place]) for place in places]
    assert ids(log(*given)) == [ids(log(each))[0] for each in given]


def test_equal_findings_are_told_apart_by_flow_or_folder_in_any_order():
    by_flow = [result(steps=[step(9, text), step(1)]) for text in ("Taking true branch", "Taking false branch")]
    by_folder = [result(locations=[location(uri=uri)]) for uri in ("net/util.c", "core/util.c")]
    for pair in (by_flow, by_folder):
        assert ids(log(*pair)) == ids(log(*reversed(pair)))[::-1]


def test_fixing_one_of_equal_findings_does_not_hand_its_id_to_another():
    given = [result(line=line) for line in (10, 20, 30)]
    fixed = ids(log(*given))[0]
    assert fixed not in ids(log(*given[1:])) + ids(log(given[2]))
