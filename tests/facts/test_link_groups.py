"""Links by their sites: which need no visit, and the sentence that says why a mail is safe."""

import pytest

from blastcell.report.mail.link_sites import sites_of
from blastcell.report.mail.why_safe import why_it_is_safe
from tests.builders.frauds import authenticated
from tests.judging.reading import CORP, judged

SENDER = "News <news@shop.example>"
WORDS = "Our spring catalogue is out, with forty pages of garden furniture and a guide to growing tomatoes."


def linking(*urls, sender=SENDER, text=WORDS, headers=()):
    return judged(authenticated(sender, "Spring", "\n\n".join((text, *urls)), headers=headers), mail=CORP)


@pytest.mark.parametrize(
    ("url", "group", "cleared"),
    [
        ("https://wiki.corp.example/a", "ours", "trusted"),
        ("https://partner.example/a", "established", "trusted"),
        ("https://en.wikipedia.org/wiki/Tomato", "established", "popular"),
        ("https://twitter.com/shop", "established", "popular"),
        ("https://github.com/", "established", "popular"),
        # Anyone can authenticate a domain of their own.
        ("https://www.shop.example/spring", "sender", ""),
        ("https://far.example/a", "unknown", ""),
        ("https://docs.google.com/forms/d/1", "open", ""),
        ("https://github.com/a/b/releases/download/1/c", "open", ""),
        ("https://someone.github.io/", "open", ""),
        ("https://bit.ly/a", "open", ""),
        ("https://a.duckdns.org/", "open", ""),
        ("https://u1.ct.sendgrid.net/ls/click?upn=a", "open", ""),
        ("https://www.bing.com/ck/a?p=1", "open", ""),
        ("https://en.wikipedia.org/tools.zip", "established", ""),
        ("https://en.wikipedia.org:8443/a", "established", ""),
        ("https://wikipedia.org.far.example/", "unknown", ""),
    ],
)
def test_a_link_is_grouped_by_its_site(url, group, cleared):
    found = linking(url)
    assert [(link.group, link.cleared) for link in found.report.links] == [(group, cleared)]
    assert (found.verdict == "clean") == bool(cleared)


@pytest.mark.parametrize(
    "against",
    [{"headers": [("Reply-To", "other@far.example")]}, {"text": "Sign in to your account to see your invoice."}],
)
def test_popularity_clears_a_link_only_if_nothing_speaks_against_the_mail(against):
    found = linking("https://en.wikipedia.org/wiki/Tomato", **against)
    assert "wikipedia" in found.gaps["links_not_followed"]
    assert [link.cleared for link in found.report.links] == [""]


@pytest.mark.parametrize(("words", "verdict"), [(WORDS, "clean"), ("", "inconclusive")])
def test_a_remote_picture_needs_no_visit_unless_it_is_all_that_the_mail_shows(words, verdict):
    html = f'<p>{words}</p><img src="https://far.example/a.png">'
    assert judged(authenticated(SENDER, "Spring", words, html=html), mail=CORP).verdict == verdict


def test_the_odd_site_comes_first():
    found = linking("https://corp.example/", *(f"https://www.python.org/{n}" for n in "ab"), "https://far.example/")
    listed = [(site.first.site, site.links) for site in sites_of(found.report)]
    assert listed == [("far.example", 1), ("python.org", 2), ("corp.example", 1)]


def test_a_clean_newsletter_says_why_it_is_safe():
    urls = ("https://www.ikea.com/spring", "https://en.wikipedia.org/wiki/Tomato", "https://www.bbc.co.uk/gardening")
    found = linking(*urls, sender="news@ikea.com", headers=[("List-Unsubscribe", "<mailto:off@ikea.com>")])
    assert why_it_is_safe(found.report) == (
        "Bulk mail from an authenticated sender; it asks for nothing sensitive, "
        "and its links go to its own site and two popular ones."
    )
    assert why_it_is_safe(linking("https://far.example/").report) == ""


@pytest.mark.parametrize(
    ("shown", "verdict"),
    [("www.small-florist.example", "inconclusive"), ("www.paypal.com", "suspicious"), ("corp.example", "suspicious")],
)
def test_a_counted_click_misleads_only_if_it_shows_a_site_that_is_worth_imitating(shown, verdict):
    html = f'{WORDS} <a href="https://u1.ct.sendgrid.net/ls/click?upn=a">https://{shown}/</a>'
    assert judged(authenticated(SENDER, "Spring", WORDS, html=html), mail=CORP).verdict == verdict


def test_a_picture_at_a_bare_address_is_no_link_to_one():
    html = f'{WORDS} <img src="http://203.0.113.9/logo.gif">'
    assert judged(authenticated(SENDER, "Spring", WORDS, html=html), mail=CORP).verdict == "clean"
