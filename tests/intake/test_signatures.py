"""Authenticode, checked against osslsigncode, and what a signature does to a verdict."""

import random
from functools import cache

import pytest
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from blastcell.intake._signatures.verifying import verify
from blastcell.model.policy.certificates import Certificate
from blastcell.report.summary import no_reason, what_it_is
from tests.builders import installers, signing
from tests.builders.containers import as_zip
from tests.builders.installers import program
from tests.builders.signing import acme, signed, signer, trusting, with_data_in_its_signature
from tests.judging.reading import RULES, judged

SCRIPT = 'Write-Output "Grüße"\r\n'
FILES = {
    "program": (".exe", program, ""),
    "program, by SHA-1": (".exe", program, "-h sha1"),
    "program, with page hashes": (".exe", program, "-ph"),
    "NSIS": (".exe", installers.as_nsis, ""),
    "MSI": (".msi", installers.as_msi, ""),
    "MSI, with its metadata": (".msi", installers.as_msi, "-add-msi-dse"),
    "cabinet": (".cab", lambda: installers.as_cabinet({"notes.exe": program()}), ""),
    "MSIX": (".msix", installers.as_msix, ""),
    "script": (".ps1", SCRIPT.encode, ""),
    "script with a mark": (".ps1", lambda: SCRIPT.encode("utf-8-sig"), ""),
    "script in UTF-16": (".ps1", lambda: SCRIPT.encode("utf-16"), ""),
    "PowerShell's XML": (".ps1xml", lambda: b"<Types><Type>Notes</Type></Types>\r\n", ""),
}


def checked(data, *imported):
    return verify(data, imported or trusting(), is_a_script=True)


@cache
def signed_program():
    return signed(program())


def with_one_bit_changed(data, suffix):
    at = 8 if suffix.startswith(".ps1") else len(data) // 3
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize("name", FILES)
def test_each_format_is_valid_until_one_bit_changes_as_osslsigncode_says(name):
    suffix, make, options = FILES[name]
    assert checked(make()).state == "none"
    data = signed(make(), suffix, options=options, days_ago=1)
    signature = checked(data)
    assert signing.is_valid_by_osslsigncode(data, suffix)
    assert (signature.state, signature.signer, signature.smuggled_bytes) == ("valid", "Acme Software Ltd", 0)
    assert signature.signed_at
    changed = with_one_bit_changed(data, suffix)
    assert not signing.is_valid_by_osslsigncode(changed, suffix)
    assert checked(changed).state == "broken"


def test_only_the_shipped_roots_and_the_admins_own_are_trusted():
    signature = verify(signed_program(), [acme().imported_as("publisher")], is_a_script=False)
    assert (signature.state, signature.trusted_publisher) == ("untrusted", False)


@pytest.mark.parametrize(
    ("days_ago", "clock", "state"),
    [(500, signing.clock, "valid"), (None, signing.clock, "untrusted"), (5, signing.clock, "untrusted")],
)
def test_an_expired_certificate_needs_a_timestamp_from_its_own_time(days_ago, clock, state):
    data = signed(program(), by=signer(days=(-600, -400)), days_ago=days_ago, stamped_by=clock())
    assert checked(data).state == state
    assert signing.is_valid_by_osslsigncode(data, ".exe") == (state == "valid")


def test_a_timestamp_from_nobodys_clock_counts_for_nothing():
    own_clock = signing.party("Own clock", use=ExtendedKeyUsageOID.TIME_STAMPING)
    signature = checked(signed(program(), by=signer(days=(-600, -400)), days_ago=500, stamped_by=own_clock))
    assert (signature.state, signature.signed_at) == ("untrusted", "")


@pytest.mark.parametrize(
    "make",
    [
        lambda: signed(program(), by=signer(use=ExtendedKeyUsageOID.SERVER_AUTH)),
        lambda: signed(program(), by=signer("Microsoft Corporation", issuer=acme())),
        lambda: signed(program(), by=signer(issuer=signing.party("Example Root"))),
        lambda: signed(program(), options="-h md5"),
    ],
    ids=["for a web server", "issued by a publisher", "under a root of the same name", "by MD5"],
)
def test_an_unsound_chain_is_untrusted(make):
    assert checked(make()).state == "untrusted"


@pytest.mark.parametrize(
    ("days_ago", "reason", "is_revoked"),
    [(20, "superseded", True), (5, "superseded", False), (5, "key_compromise", True)],
)
def test_an_imported_list_revokes_what_was_signed_later_or_with_a_stolen_key(days_ago, reason, is_revoked):
    listed = signing.revocation_list(acme(), days_ago, x509.ReasonFlags[reason]).public_bytes(signing.DER)
    signature = checked(signed(program(), days_ago=10), *trusting(acme()), Certificate("revocations", "", "", listed))
    assert (signature.revoked, signature.trusted_publisher) == (is_revoked, not is_revoked)
    assert signature.revocation_list == f"{signing.NOW:%Y-%m-%d}"


SMUGGLERS = {
    "after the signature": lambda: with_data_in_its_signature(signed_program(), b"campaign=autumn"),
    "in an attribute": lambda: signed(program(), options="-addUnauthenticatedBlob"),
    "in a certificate": lambda: signed(
        program(), by=acme()._replace(issuers=(signing.authority(), signer("Tag"), None))
    ),
    "in a further signature": lambda: signed(signed_program(), by=signer(issuer=None), options="-nest"),
    "after an MSI": lambda: signed(installers.as_msi(), ".msi") + as_zip({"A.class": b"harmless"}),
}


@pytest.mark.parametrize("name", SMUGGLERS)
def test_smuggled_data_is_counted_though_the_signature_holds(name):
    signature = checked(SMUGGLERS[name]())
    assert signature.state == "valid"
    assert signature.smuggled_bytes


@pytest.mark.parametrize(
    "change",
    [
        lambda script: script + b"Write-Output more\r\n",
        lambda script: script.replace(b"# SIG # End", b"Write-Output more\r\n# SIG # End"),
    ],
)
def test_code_in_or_after_a_scripts_signature_breaks_it(change):
    assert checked(change(signed(SCRIPT.encode(), ".ps1"))).state == "broken"


@settings(max_examples=60)
@given(st.integers(0, 1 << 32))
def test_a_damaged_signature_is_never_a_failure_and_never_somebody_elses(seed):
    chance = random.Random(seed)
    data = bytearray(signed_program())
    for _ in range(chance.randint(1, 3)):
        data[chance.randrange(len(program()), len(data))] ^= chance.randrange(1, 256)
    signature = checked(bytes(data), *trusting(acme()))
    assert signature.state != "none"
    assert signature.state != "valid" or signature.fingerprint == acme().imported_as("publisher").fingerprint


def judged_trusting_acme(data, name="notes.exe"):
    return judged(data, name, rules=replace(RULES, certificates=trusting(acme())))


def test_a_trusted_publishers_file_is_clean_and_the_report_says_why():
    found = judged_trusting_acme(signed_program())
    assert found.verdict == "clean"
    assert "Acme Software Ltd" in found.gaps["rests_on_signature"]
    assert "rests on the signature" in no_reason(found.report)
    assert "lists that an admin has imported" in dict(what_it_is(found.report))["Signature"]


@pytest.mark.parametrize(
    ("make", "verdict", "rule"),
    [
        (lambda: signed(program(), by=signer()), "inconclusive", None),
        (lambda: with_one_bit_changed(signed_program(), ".exe"), "suspicious", "signature_broken"),
        (lambda: signed_program() + b"appended", "suspicious", "signature_broken"),
        (SMUGGLERS["after the signature"], "inconclusive", "signature_carries_data"),
        (
            lambda: with_data_in_its_signature(signed_program(), program()[:2000]),
            "suspicious",
            "signature_carries_a_payload",
        ),
    ],
    ids=["a namesake", "changed", "lengthened", "tagged", "with a payload"],
)
def test_nothing_else_earns_clean(make, verdict, rule):
    found = judged_trusting_acme(make())
    assert found.verdict == verdict
    assert [name for name in found.rules if name.startswith("signature")] == ([rule] if rule else [])


def test_a_signed_script_is_verified_and_a_text_that_quotes_one_is_not():
    script = signed(SCRIPT.encode(), ".ps1")
    assert judged_trusting_acme(script, "notes.ps1").verdict == "clean"
    quoting = b"From: a@a.example\r\nSubject: Our script\r\n\r\nIt ends like this:\r\n" + script
    assert judged(quoting, "a.eml").report.static.signature.state == "none"
