"""The HTML report, driven in a real browser."""

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from analyzers.evidence import Evidence, Headroom, Rung, Status
from analyzers.model import Frame, Role
from pipeline.render import write_all
from pipeline.verdicts import History
from tests.outputs import samples
from tests.outputs.browser import chromium
from tests.outputs.samples import verdict


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Open a report. Whatever the test does, the page must raise no error and ask for nothing but itself."""
    page = browser.new_page()
    problems = []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url.endswith("report.html") or problems.append(request.url))

    def show(verdicts=None, at=None):
        verdicts = verdicts or samples.audit(tmp_path)
        write_all(verdicts, [samples.finding(each) for each in verdicts.findings], tmp_path)
        page.goto((tmp_path / "report.html").as_uri() + (f"#{at}" if at else ""))
        return page

    yield show
    page.close()
    assert problems == []


def listed(page):
    return page.locator("#findings .row .badge:last-child").all_inner_texts()


def detail(page, selector=""):
    return page.locator(f"#findings .detail {selector}").all_inner_texts()


def test_the_summary_comes_first_and_the_validated_finding_is_open_with_its_evidence(show):
    page = show()
    assert page.inner_text("h1") == "1 of 7 findings validated, 1 more reproduced by another path"
    assert page.locator(".plot .series").count() == 3
    assert listed(page) == list(Status)
    assert detail(page, ".source mark") == ["    return copy[size];"]
    assert detail(page, ".sanitizer mark") == ["    #1 0x4f2 in field /build/src/parse.c:11:12"]
    assert detail(page, ".hex")[0].split() == ["00000000", "50", "36", "0a", "00", "P6.."]
    assert detail(page, ".replay") == ["vouchfuzz replay out id-validated"]


def test_a_finding_that_was_not_reached_shows_how_far_fuzzing_got_and_what_blocks_it(show):
    page = show(at="id-not-reached")
    assert detail(page, ".passed .quote") == ["char *copy = malloc(8);"]
    assert detail(page, ".stopped .quote") == ["return field(copy, size);"]
    assert detail(page, ".source mark")[1] == "    if (data[0] != 'P')"
    assert "Add a seed that gets past the branch at src/parse.c:5" in detail(page, ".advice")[0]


def test_a_reached_finding_shows_headroom_and_exact_ranges(show):
    page = show(at="id-reached")
    assert detail(page, ".headroom") == ["Bytes to the end of the object: 3"]
    assert detail(page, "td mark") == ["size"]
    assert detail(page, "td")[1:] == ["integer", "-2", "9,223,372,036,854,775,807", "5"]


def test_tiles_menus_search_and_next_steps_filter_the_list(show):
    page = show()
    page.click(".tile.reached")
    page.click(".tile.not-built")
    assert listed(page) == ["reached", "not-built"]
    page.fill("#search", "PRIVATE.txt")
    assert listed(page) == ["not-built"]
    page.fill("#search", "no such words")
    assert detail(page) == ["Nothing matches."]
    page.click("#clear")
    page.select_option("#tool", "cppcheck")
    assert listed(page) == ["not-observable"]
    page.locator("#next li", has_text="harness").get_by_text("Show").click()
    assert listed(page) == ["unreachable"]
    assert "parse_file" in detail(page, ".callers")[0]


def test_the_arrow_keys_move_through_the_list(show):
    page = show()
    page.locator("#findings .row").first.press("ArrowDown")
    assert page.url.endswith("#id-other-path")
    assert "an allocation fails" in detail(page, ".conditions")[0]


def test_a_rerun_marks_what_changed(show, tmp_path):
    verdicts = samples.audit(tmp_path, [verdict(Status.REACHED, id=h, history=h) for h in History])
    gone = verdict(Status.VALIDATED, history=History.FIXED, file="gone.c")
    page = show(replace(verdicts, no_longer_reported=(gone,)))
    assert page.inner_text("h1") == "0 of 3 findings validated"
    assert "1 new, 1 unchanged, 2 fixed" in page.inner_text("#summary")
    assert "gone.c:11" in page.inner_text("#gone")
    page.select_option("#history", "fixed")
    assert page.locator("#findings .row .badge").all_inner_texts() == ["fixed", "reached"]


def test_the_page_follows_the_system_theme_until_it_is_switched(show):
    page = show()

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("#theme")
    assert background() == light


def test_markup_in_any_text_stays_text(show, tmp_path):
    markup = "</script><!--<i id=made>x</i><b>&amp;"
    text = f"{markup}\udc80\u202e"
    frame = Frame(text, text, 1)
    evidence = Evidence(
        ladder=(Rung(Role.USE, (frame,), 0),), blocking_branch=frame, callers=(frame,), headroom=(Headroom(text, 1),)
    )
    fields = dict.fromkeys(("message", "rule", "tool", "file", "reason", "report", "replay", "sanitizer_report"), text)
    crash = replace(samples.CRASH, kind=text, function=text, harness=text)
    page = show(samples.audit(tmp_path, [verdict(Status.UNREACHABLE, evidence=evidence, **fields)], [crash]))
    assert detail(page, ".message") == [rf"out-of-bounds: {markup}\udc80\u202e"]
    assert markup in page.inner_text("#next")
    assert page.locator("#made").count() == 0


def test_the_policy_lets_no_other_script_run(browser, tmp_path):
    write_all(samples.audit(tmp_path), [], tmp_path)
    report = tmp_path / "report.html"
    report.write_text(report.read_text().replace("</body>", "<script>document.title = 'ran'</script></body>"))
    with browser.new_page() as page:
        page.goto(report.as_uri())
        assert page.title() != "ran"
        assert len(listed(page)) == 7


def test_a_file_that_the_build_did_not_compile_is_never_quoted(show, tmp_path):
    assert detail(show(at="id-not-built"), ".source") == []
    assert "not for quoting" not in (tmp_path / "report.html").read_text()


def test_many_findings_are_drawn_a_page_at_a_time_and_all_can_be_found(show, tmp_path):
    page = show(
        samples.audit(tmp_path, [verdict(Status.REACHED, id=f"n{n}x", reason=f"Reason é{n}") for n in range(1000)])
    )
    assert len(listed(page)) == 200
    page.click("#findings .more")
    assert len(listed(page)) == 400
    page.fill("#search", "n999x")
    assert page.inner_text("#count") == "1 of 1,000"
    expect(page.locator("#findings .callout")).to_contain_text("Reason é999")


def test_an_audit_of_no_findings_says_so(show, tmp_path):
    page = show(samples.audit(tmp_path, (), (), timeline=(), executions=0, seconds=0.0, ended="decided"))
    assert page.inner_text("h1") == "The reports hold no findings to audit"
    assert page.is_hidden("#findings")
