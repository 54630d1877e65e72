"""Which links of a mail are visited without an analyst's asking. tests/desktop has a visit in a real guest."""

import pytest
from msgspec.structs import replace

from blastcell.config.allowlists import Allowlist
from blastcell.config.settings import Limits, SessionSettings, Settings
from blastcell.service._mail.links import links_to_visit
from tests.builders.frauds import authenticated
from tests.judging.reading import CORP, judged

WEB = SessionSettings(allowlists={"web": Allowlist(analyses=True, proxy="http://proxy.corp.example:3128")})
LIVE = Settings(mail=CORP, sessions=WEB)
LINKS = {
    "https://shop.example/spring": "Spring",
    "https://far.example/a": "Agenda",
    "https://corp.example/": "Us",
    "https://far.example/unsubscribe?id=1": "Leave",
    "https://far.example/b": "Hier abmelden",
    "https://far.example/c": "Preferences",
    "https://far.example/d?token=abc": "Open",
}


@pytest.fixture(scope="module")
def report():
    html = "<img src=https://far.example/pixel>" + "".join(
        f'<a href="{url}">{text}</a> ' for url, text in LINKS.items()
    )
    headers = [("List-Unsubscribe", "<https://far.example/c>")]
    return judged(authenticated("a@shop.example", "News", "", html=html, headers=headers), mail=CORP).report


def test_unknown_links_are_visited_but_none_that_unsubscribes_or_works_once(report):
    assert links_to_visit(report, LIVE) == ["https://far.example/a", "https://shop.example/spring"]
    assert links_to_visit(report, replace(LIVE, limits=Limits(link_visits=1))) == ["https://far.example/a"]


@pytest.mark.parametrize("settings", [Settings(), replace(LIVE, mail=replace(CORP, visit_links=False))])
def test_none_is_visited_unless_an_admin_allows_it(report, settings):
    assert links_to_visit(report, settings) == []


def test_the_link_of_a_password_reset_is_left_alone():
    reset = authenticated("a@shop.example", "Reset your password", "You asked for this: https://shop.example/x/1")
    assert links_to_visit(judged(reset, mail=CORP).report, LIVE) == []
