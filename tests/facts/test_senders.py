"""Who really sent a mail: its route, whose word counts, and names that imitate others."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blastcell.config.settings import MailSettings
from blastcell.facts._addresses import mailbox
from blastcell.facts._domains import Organisation, as_ascii
from blastcell.facts._lookalikes import likeness, writing
from blastcell.facts._route import read_route
from tests.builders.mail import FAILED, PASSED, RECEIVED, mail
from tests.judging.reading import CORP, UNSET, judged

INSIDE = "Received: from mx.corp.example (mx.corp.example [10.0.0.2]) by store.corp.example; Fri, 25 Dec 2026"
EARLIER = "Received: from laptop ([198.51.100.3]) by out.sender.example; Fri, 25 Dec 2026"
FOREIGN = PASSED.replace("mx.corp.example", "mx.sender.example")


def route(*lines, settings=CORP):
    return read_route([tuple(line.split(": ", 1)) for line in lines], Organisation(settings))


def results(*lines, settings=CORP):
    return {one.method: (one.result, one.trusted) for _, one in route(*lines, settings=settings).results}


@pytest.mark.parametrize("settings", [CORP, UNSET])
def test_it_came_in_where_an_outside_server_handed_it_to_ours(settings):
    forged = "Received: from a.example ([192.0.2.1]) by mx.corp.example; Fri, 25 Dec 2026"
    found = route(INSIDE, RECEIVED, EARLIER, forged, settings=settings)
    assert found.entry.address == "203.0.113.7"
    assert [hop.trusted for hop in found.hops.values()] == [settings is CORP] * 2 + [False] * 2


@pytest.mark.parametrize(
    "line",
    [
        "from [10.0.0.1] (unknown [203.0.113.7]) by mx.corp.example (Postfix) with ESMTP; Fri, 25 Dec 2026",
        "from [203.0.113.7] (helo=[10.0.0.1]) by mx.corp.example with esmtp (Exim); Fri, 25 Dec 2026",
        "from mx.corp.example (203.0.113.7) by mx.corp.example (10.0.0.2) with Microsoft SMTP Server; Fri, 25 Dec 2026",
        "from mx.corp.example (unknown [203.0.113.7]) by mx.corp.example; Fri, 25 Dec 2026",
    ],
)
def test_a_senders_greeting_does_not_make_it_ours(line):
    assert route(f"Received: {line}", INSIDE, PASSED).entry.address == "203.0.113.7"


def test_our_servers_record_is_trusted():
    assert results(PASSED, RECEIVED, EARLIER)["dmarc"] == ("pass", True)
    assert results(INSIDE, RECEIVED, FAILED, EARLIER)["dmarc"] == ("fail", True)


@pytest.mark.parametrize(
    "lines",
    [
        (FOREIGN, RECEIVED),
        (RECEIVED, EARLIER, PASSED),
        (PASSED,),
        (PASSED, EARLIER),
        (RECEIVED, PASSED.replace("mx.corp.example; ", "")),
    ],
    ids=["another server's", "from before it came in", "never through ours", "through another's", "nameless"],
)
def test_a_forged_record_earns_no_trust(lines):
    assert results(*lines) == {}


@pytest.mark.parametrize("settings", [CORP, UNSET])
@pytest.mark.parametrize("lines", [(FAILED, RECEIVED, PASSED), (PASSED, FAILED, RECEIVED), (FOREIGN, RECEIVED, FAILED)])
def test_a_forged_pass_does_not_hide_a_failure(lines, settings):
    assert results(*lines, settings=settings)["dmarc"][0] == "fail"


def test_a_senders_words_inside_a_comment_are_no_result():
    line = "Authentication-Results: mx.corp.example; spf=none (domain of a; dmarc=pass ) smtp.mailfrom=a.example"
    assert results(line, RECEIVED) == {"spf": ("none", True)}


def test_until_servers_are_named_no_record_is_trusted():
    assert results(PASSED, RECEIVED, settings=UNSET)["spf"] == ("pass", False)


def test_microsofts_nameless_record_counts_if_its_servers_are_ours():
    lines = (
        "Received: from a.prod.outlook.com (2603:10a6::1) by b.prod.outlook.com (2603:10a6::2); Fri, 25 Dec 2026",
        "Authentication-Results: spf=fail (sender IP is 203.0.113.7) smtp.mailfrom=a.example; dmarc=fail action=none",
        "Received: from a.example (203.0.113.7) by c.mail.protection.outlook.com (10.0.0.1); Fri, 25 Dec 2026",
    )
    assert results(*lines, settings=MailSettings(servers=("outlook.com",)))["spf"] == ("fail", True)


@pytest.mark.parametrize(
    ("value", "name", "address"),
    [
        ('"it@corp.example" <a@evil.test>', "it@corp.example", "a@evil.test"),
        ("it@corp.example <a@evil.test>", "it@corp.example", "a@evil.test"),
        ("IT <it@corp.example> <a@evil.test>", "IT <it@corp.example>", "a@evil.test"),
        ("a@evil.test (<it@corp.example>)", "<it@corp.example>", "a@evil.test"),
        ("Desk, IT <A@Evil.test>", "Desk, IT", "a@evil.test"),
        ("Mail Delivery System <>", "Mail Delivery System", ""),
    ],
)
def test_the_real_address_is_told_from_the_name(value, name, address):
    assert mailbox(value) == (name, address)


@pytest.mark.parametrize(
    ("host", "how"),
    [
        ("n0rthwind.example", "homoglyph"),
        ("northvvind.example", "homoglyph"),
        ("north-wind.example", "homoglyph"),
        ("n\u043erthwind.example", "homoglyph"),
        ("nörthwind.example", "homoglyph"),
        ("login.n0rthwind-help.example", "homoglyph"),
        ("nortwhind.example", "typo"),
        ("northwinds.example", "typo"),
        ("northwind.example.login.test", "prefix"),
        ("northwind-help.example", "word"),
        ("northwind.test", "suffix"),
        ("mail.northwind.example", None),
        ("southwind.example", None),
    ],
)
def test_how_a_host_imitates_a_site(host, how):
    assert likeness(as_ascii(host), "northwind.example") == how


@pytest.mark.parametrize(
    ("label", "kind"),
    [
        ("b\u0430nk", "mixed"),
        ("\u0430\u0440\u0435\u0445", "imitation"),
        ("bücher", "plain"),
        ("請求書ですabc", "plain"),
        ("пример", "plain"),
    ],
)
def test_only_a_misleading_alphabet_is_flagged(label, kind):
    assert writing(label) == kind


@pytest.mark.parametrize("settings", [CORP, UNSET])
def test_a_lookalike_that_copies_itself_in_is_still_one(settings):
    data = mail(sender="ceo@c0rp.example", headers=["Cc: cfo@c0rp.example"])
    assert "sender_looks_like_our_domain" in judged(data, mail=settings).rules


def test_a_link_is_trusted_only_below_a_trusted_name():
    urls = [
        "https://wiki.corp.example/",
        "https://partner.example/",
        "https://notcorp.example/",
        "file://corp.example/a",
    ]
    found = judged(mail(" ".join(urls)), mail=CORP)
    assert [link.trusted for link in found.report.links] == [True, True, False, False]
    assert "wiki.corp.example" not in found.indicators


WORDS = st.sampled_from(
    ["from ", "by ", "[", "]", "(", ")", "10.0.0.1", "::", "mx.corp.example", ";", "spf=", "pass", '"', "<", "@"]
)


@given(
    st.lists(
        st.tuples(st.sampled_from(["Received", "Authentication-Results"]), st.lists(WORDS, max_size=12).map("".join)),
        max_size=5,
    )
)
def test_any_headers_give_a_route_and_nothing_is_trusted_unless_it_is_ours(headers):
    found = read_route(headers, Organisation(CORP))
    assert all(one.by.endswith("corp.example") for _, one in found.results)
    assert all(hop.by.endswith("corp.example") for hop in found.hops.values() if hop.trusted)
    assert all(" " not in mailbox(value).address or '"' in value for _, value in headers)
