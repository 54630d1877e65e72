"""An admin's certificates, through the command."""

import json

import pytest

from tests.builders import signing
from tests.builders.containers import as_zip
from tests.builders.signing import acme, signed

SCRIPT = b'Write-Output "Hello"\r\n'


@pytest.fixture
def appliance(appliance):
    appliance.configure("[guest]\ndesktop = false\n")
    return appliance


def certificates(appliance, *arguments):
    done = appliance.run("certificates", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def rescored(appliance):
    appliance.run("rescore", 1)
    return json.loads(appliance.run("report", 1, "--format", "json").stdout)


def test_trust_is_given_by_certificate_and_ends_with_a_revocation_or_a_removal(appliance):
    report = appliance.analyze(appliance.sample(signed(SCRIPT, ".ps1"), "notes.ps1"))
    assert (report["verdict"], report["static"]["signature"]["state"]) == ("inconclusive", "untrusted")
    assert "no valid signature" in appliance.run("certificates", "trust", "--analysis", 1).stderr

    as_notepad_saves_it = signing.root().pem().decode().replace("\n", "\r\n").encode("utf-16")
    certificates(appliance, "add-root", appliance.sample(as_notepad_saves_it, "root.crt"))
    report = rescored(appliance)
    assert (report["verdict"], report["static"]["signature"]["state"]) == ("inconclusive", "valid")

    assert "Acme Software Ltd" in certificates(appliance, "trust", "--analysis", 1)
    assert rescored(appliance)["verdict"] == "clean"
    attached = appliance.analyze(appliance.folder / "notes.ps1", "--attach", appliance.sample(b"a = 1\n", "notes.ini"))
    assert attached["verdict"] == "inconclusive"

    listed = signing.revocation_list(acme(), 1).public_bytes(signing.DER)
    fingerprint = certificates(appliance, "add-crl", appliance.sample(listed, "ca.crl")).split("\t")[1]
    assert [finding["rule"] for finding in rescored(appliance)["findings"]] == ["signature_revoked"]

    certificates(appliance, "remove", fingerprint.upper())
    certificates(appliance, "remove", report["static"]["signature"]["fingerprint"])
    assert rescored(appliance)["verdict"] == "inconclusive"
    assert certificates(appliance, "list").count("\n") == 1


@pytest.mark.parametrize(
    ("command", "content", "said"),
    [
        ("trust", None, "a name cannot be trusted"),
        ("trust", lambda: signing.authority().pem(), "certificate of an authority"),
        ("add-root", lambda: as_zip({"a": b"a"}), "is not a certificate"),
        ("add-crl", lambda: signing.root().pem(), "is not a revocation list"),
    ],
)
def test_a_wrong_import_is_refused_with_its_cause(appliance, command, content, said):
    done = appliance.run(
        "certificates", command, appliance.sample(content(), "a.crt") if content else "Acme Software Ltd"
    )
    assert done.returncode == 2
    assert said in done.stderr
    assert certificates(appliance, "list") == ""
