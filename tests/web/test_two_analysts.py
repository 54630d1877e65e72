"""Two analysts at once, and ordinary slips, in a browser. The web role runs by itself, on stored reports."""

import threading

import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from tests.browser import browse, log_in, look, violations
from tests.history import add_reported
from tests.web.conftest import PASSWORD, TESTER


@pytest.fixture
def page(site):
    for name in ("first", "second"):
        site.store.accounts.add(TESTER, name, "analyst", PASSWORD)
    server = make_server("127.0.0.1", 0, site.app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with browse(f"http://127.0.0.1:{server.port}", expects_failures=True) as opened:
        log_in(opened, "first", PASSWORD)
        yield opened
    server.shutdown()


def colleague_of(page):
    other = page.context.browser.new_context(base_url=page.evaluate("location.origin")).new_page()
    log_in(other, "second", PASSWORD)
    return other


def review_of(site, number):
    review = site.store.analyses.get(number).review
    return review and (review.verdict, review.by)


def test_keys_act_on_the_marked_analysis_while_others_arrive(site, page):
    add_reported(site.store, "lunch.eml", "clean")
    add_reported(site.store, "phish.eml")
    page.goto("/inbox")
    page.keyboard.type("jj")
    add_reported(site.store, "newer.eml")
    expect(page.locator("#results tbody tr")).to_have_count(3, timeout=20_000)
    expect(page.get_by_role("link", name="lunch.eml")).to_be_focused()
    add_reported(site.store, "newest.eml")
    with page.expect_navigation():
        page.keyboard.type("y")
    page.keyboard.type("c")
    expect(page.locator(".menu[open] .target")).to_have_text("Analysis 1: lunch.eml")
    look(page, "inbox-target")
    with page.expect_navigation():
        page.keyboard.type("Harmless\n")
    assert [review_of(site, number) for number in (1, 2, 3, 4)] == [("clean", "first"), None, None, None]


def test_an_abandoned_panel_gives_its_row_up(site, page):
    add_reported(site.store, "lunch.eml", "clean")
    add_reported(site.store, "phish.eml")
    page.goto("/inbox")
    page.keyboard.type("jm")
    page.click("h1")
    page.keyboard.type("jjc")
    expect(page.locator(".menu[open] .target")).to_have_text("Analysis 1: lunch.eml")


def test_a_review_or_an_assignment_from_a_stale_page_is_shown_as_a_conflict(site, page):
    add_reported(site.store)
    other = colleague_of(page)
    for one in (page, other):
        one.goto("/analyses/1")
    with other.expect_navigation():
        other.keyboard.type("mSteals keys\n")
    page.keyboard.type("cLooks fine\n")
    expect(page.locator(".refusal")).to_contain_text("reviewed as malicious by second (Steals keys)")
    expect(page.get_by_label("Reason")).to_have_value("Looks fine")
    look(page, "conflict")
    assert review_of(site, 1) == ("malicious", "second")
    with page.expect_navigation():
        page.click("text=Save mine anyway")
    assert review_of(site, 1) == ("clean", "first")

    site.store.triage.assign(TESTER, site.store.analyses.get(1), "second")
    page.keyboard.type("a")
    page.keyboard.press("Enter")
    expect(page.locator(".refusal")).to_contain_text("was assigned to second")


def test_tags_are_added_and_removed_one_by_one_and_a_case_is_found_by_name(site, page):
    site.store.triage.set_tags(TESTER, add_reported(site.store), ["old"])
    site.store.cases.create(TESTER, 1, "Quota wave", [])
    other = colleague_of(page)
    for one in (page, other):
        one.goto("/analyses/1")
    for one, keys in ((other, "ttheirs\n"), (page, "tmine\n"), (page, "gquota  WAVE\n")):
        with one.expect_navigation():
            one.keyboard.type(keys)
    other.keyboard.type("t")
    look(other, "tags")
    with other.expect_navigation():
        other.get_by_role("button", name="Remove the tag old").click()
    analysis = site.store.analyses.get(1)
    assert analysis.tags == ("theirs", "mine")
    assert [case.id for case in site.store.cases.holding(analysis)] == [1]


def test_an_error_far_down_the_inbox_is_on_the_screen_and_keeps_the_choice(site, page):
    for number in range(48):
        add_reported(site.store, f"{number}.sh")
    page.goto("/inbox")
    page.keyboard.type("j" * 45 + "m   \n")
    expect(page.locator(".refusal")).to_contain_text("A reason must have")
    expect(page.locator(".refusal")).to_be_in_viewport()
    expect(page.locator(".menu[open] .target")).to_have_text("Analysis 4: 3.sh")
    look(page, "inbox-error")
    assert violations(page) == []


def chosen(*contents):
    return [{"name": f"{at}.sh", "mimeType": "text/plain", "buffer": one} for at, one in enumerate(contents)]


def test_each_upload_is_confirmed_beside_one_that_is_refused(page):
    page.set_input_files(".drop input", chosen(b"echo a", b"", b"echo b"))
    page.click("button.primary")
    expect(page.locator(".chosen a")).to_have_count(2)
    expect(page.locator(".chosen .refused")).to_have_text("This file is empty.")
    look(page, "uploads")


def test_a_file_in_the_drop_zone_is_what_the_url_serves(site, page):
    page.set_input_files(".drop input", chosen(b"echo a"))
    page.click("text=Or analyse a URL")
    page.fill("input[name=url]", "http://far.example/a.sh")
    with page.expect_navigation():
        page.click("text=Fetch and run")
    assert [stage.url for stage in site.store.analyses.get(1).options.stages] == ["http://far.example/a.sh"]
