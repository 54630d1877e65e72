"""Routes in the forms that real servers write. The names and addresses in them are made up."""

import pytest

from blastcell.config.settings import MailSettings
from blastcell.report.mail.mail_summary import origin_sentence
from tests.builders.mail import mail
from tests.judging.reading import CORP, UNSET, judged

WHEN = "; Tue, 3 Mar 2026 09:12:01 +0000"
CLIENT = "203.0.113.7"
GATEWAY = "198.51.100.10"
OURS = "Director <director@corp.example>"
SENDERS_LINE = f"Received: from laptop ([192.0.2.5]) by out.sender.example{WHEN}"


def settings(**more):
    return MailSettings(domains=("corp.example",), **more)


def checks(result, domain="corp.example"):
    return f"spf={result} smtp.mailfrom={domain}; dkim=none; dmarc={result} header.from={domain}"


def postfix(result):
    return [
        f"Received: from mx.corp.example by store.corp.example with LMTP id kQ{WHEN}",
        f"Authentication-Results: mx.corp.example; {checks(result)}",
        f"Received: from out.sender.example (unknown [{CLIENT}]) (using TLSv1.3 with cipher TLS_AES_256_GCM_SHA384"
        f" (256/256 bits)) by mx.corp.example (Postfix) with ESMTPS id 4A1B for <staff@corp.example>{WHEN}",
    ]


def exim(result):
    return [
        f"Authentication-Results: mx.corp.example; {checks(result)}",
        f"Received: from host7.isp.example ([{CLIENT}]:4711 helo=desk [10.0.0.5]) by mx.corp.example with esmtp"
        f" (Exim 4.96) (envelope-from <a@corp.example>) id 1rAb{WHEN}",
    ]


def exchange(result):
    return [
        f"Received: from EX02.corp.local (10.0.0.12) by EX01.corp.local (10.0.0.11) with Microsoft SMTP Server{WHEN}",
        f"Received: from mx.corp.example (10.0.0.2) by EX02.corp.local (10.0.0.12) with Microsoft SMTP Server{WHEN}",
        *postfix(result)[1:],
    ]


def within_microsoft(results, client, *report):
    return [
        f"Received: from A1.eurprd01.prod.outlook.com (2001:db8::11) by A2.eurprd01.prod.outlook.com with HTTPS{WHEN}",
        "Received: from FT4.eop-EUR03.prod.protection.outlook.com (2001:db8::d2) by CA3.outlook.office365.com"
        f" (2001:db8::12) with Microsoft SMTP Server via Frontend Transport{WHEN}",
        f"Authentication-Results: {results}",
        f"Received: from {client} by FT4.mail.protection.outlook.com (10.0.16.4) with Microsoft SMTP Server{WHEN}",
        *report,
    ]


def microsoft(result, name=""):
    return within_microsoft(name + checks(result), f"host7.isp.example ({CLIENT})")


def gmail(result):
    return [
        f"Received: by 2002:a05:6a10:1::1 with SMTP id a1{WHEN}",
        f"Received: from out.sender.example (out.sender.example. [{CLIENT}]) by mx.google.com with ESMTPS id b2{WHEN}",
        f"Received-SPF: {result} (google.com: domain of a@corp.example) client-ip={CLIENT};",
        f"Authentication-Results: mx.google.com; {checks(result)}",
    ]


def behind(gateway, *lines, looked_up=None):
    """Microsoft checks the gateway's address in place of the sender's, so its own results fail."""
    results = checks("fail").replace(" smtp.", f" (sender IP is {GATEWAY}) smtp.")
    report = f"X-Forefront-Antispam-Report: CIP:{GATEWAY};H:{gateway};PTR:{looked_up or gateway};CAT:NONE"
    return [*within_microsoft(results, f"{gateway} ({GATEWAY})"), *lines, report]


def gateway(result, header="Authentication-Results-Original:", looked_up=None):
    line = f"Received: from out.sender.example (out.sender.example [{CLIENT}]) by gw.corp.example with ESMTP{WHEN}"
    return behind("gw.corp.example", f"{header} gw.corp.example; {checks(result)}", line, looked_up=looked_up)


def proofpoint(result):
    return behind(
        "mx0a-001.pphosted.com",
        f"Received: from pps.filterd (m01.ppops.net [127.0.0.1]) by mx0a-001.pphosted.com (8.18.1) with ESMTP{WHEN}",
        f"Authentication-Results-Original: ppops.net; {checks(result)}",
        f"Received: from out.sender.example (out.sender.example [{CLIENT}]) by mx0a-001.pphosted.com (PPS){WHEN}",
    )


def mimecast(result):
    return behind(
        "eu-smtp-delivery-1.mimecast.com",
        f"ARC-Authentication-Results: i=1; relay.mimecast.com; {checks(result)}",
        f"Received: from out.sender.example (out.sender.example [{CLIENT}]) by relay.mimecast.com with ESMTP{WHEN}",
    )


M365 = settings(provider="microsoft365")
ROUTES = {
    "Postfix": (postfix, CORP),
    "Exim": (exim, CORP),
    "Exchange": (exchange, CORP),
    "Microsoft 365": (microsoft, M365),
    "Microsoft 365, naming itself": (lambda result: microsoft(result, "mx.microsoft.com 1; "), M365),
    "Microsoft 365, as a server": (microsoft, settings(servers=("outlook.com",))),
    "Gmail": (gmail, settings(provider="google")),
    "a gateway": (gateway, settings(provider="microsoft365", servers=("gw.corp.example",))),
    "a gateway, by address": (gateway, settings(provider="microsoft365", servers=("198.51.100.0/28",))),
    "a gateway that seals": (lambda result: gateway(result, "ARC-Authentication-Results: i=1;"), M365),
    "Proofpoint": (proofpoint, settings(provider="microsoft365", servers=("pphosted.com",))),
    "Mimecast": (mimecast, settings(provider="microsoft365", servers=("mimecast.com",))),
}


@pytest.mark.parametrize("name", ROUTES)
@pytest.mark.parametrize("below", [[], [SENDERS_LINE]], ids=["direct", "relayed"])
def test_a_spoof_of_our_domain_is_found_and_traced_to_its_client(name, below):
    route, ours = ROUTES[name]
    found = judged(mail(sender=OURS, headers=[*route("fail"), *below]), mail=ours)
    sender = found.report.mail[0].sender
    assert "mail_spoofs_our_domain" in found.rules
    assert sender.entry.address == CLIENT
    assert {(one.method, one.result, one.trusted) for one in sender.authentication} >= {("dmarc", "fail", True)}
    assert list(found.indicators) == [CLIENT]


@pytest.mark.parametrize("name", ROUTES)
def test_our_own_mail_that_passed_is_clean(name):
    route, ours = ROUTES[name]
    assert judged(mail(sender=OURS, headers=[*route("pass"), SENDERS_LINE]), mail=ours).verdict == "clean"


@pytest.mark.parametrize("route", [microsoft, gmail])
def test_an_unnamed_provider_gives_its_failures_and_earns_our_domain_nothing(route):
    assert judged(mail(sender=OURS, headers=route("fail")), mail=CORP).verdict == "suspicious"
    passed = judged(mail(sender=OURS, headers=route("pass")), mail=CORP)
    assert passed.verdict == "inconclusive"
    assert "no server on its route is one of ours" in passed.gaps["sender_unconfirmed"]
    origin = origin_sentence(passed.report.mail[0].sender)
    assert "203[.]0[.]113[.]7" in origin
    assert "unconfirmed" in origin


@pytest.mark.parametrize("forged", [[], [f"Authentication-Results: mx.corp.example; {checks('pass')}"]])
def test_our_address_from_outside_is_not_clean_without_a_check_of_ours(forged):
    found = judged(mail(sender=OURS, headers=[postfix("")[2], *forged]), mail=CORP)
    assert (found.verdict, list(found.gaps)) == ("inconclusive", ["sender_unconfirmed"])


def test_our_mail_that_never_left_is_clean():
    inside = f"Received: from desk (desk.corp.example [10.0.0.9]) by mx.corp.example (Postfix) with ESMTPSA{WHEN}"
    assert judged(mail(sender=OURS, headers=[inside]), mail=CORP).verdict == "clean"


def test_a_client_that_greets_as_our_gateway_is_not_taken_for_it():
    found = judged(mail(sender=OURS, headers=gateway("pass", looked_up="vps.far.example")), mail=M365)
    assert "mail_spoofs_our_domain" in found.rules
    assert found.report.mail[0].sender.entry.address == GATEWAY


def test_another_customer_of_our_provider_is_outside():
    lines = gmail("fail")
    lines[1] = lines[1].replace("out.sender.example", "mail-sor-f41.google.com")
    found = judged(mail(sender=OURS, headers=[*lines, *gmail("pass")]), mail=settings(servers=("google.com",)))
    assert "mail_spoofs_our_domain" in found.rules


@pytest.mark.parametrize("ours", [UNSET, settings(servers=("mimecast.com",))])
def test_results_at_the_end_of_the_headers_are_no_forgery_and_their_failures_count(ours):
    def arrived(result):
        results = f"Authentication-Results: relay.mimecast.com; {checks(result, 'sender.example')}"
        return judged(mail(headers=[mimecast("")[-2], SENDERS_LINE, results]), mail=ours)

    assert arrived("pass").rules == {}
    assert "mail_dmarc_fails" in arrived("fail").rules


def test_our_gateway_is_no_indicator_when_the_route_ends_at_it():
    lines = behind("gw.corp.example")
    assert GATEWAY not in judged(mail(sender=OURS, headers=lines), mail=M365).indicators
