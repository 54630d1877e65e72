"""blastcell certificates"""

import hashlib
import os
import re

import click
from asn1crypto import crl, pem, x509

from blastcell.cli._access import open_store, operator
from blastcell.cli._job_options import open_sample
from blastcell.cli._output import say
from blastcell.config.text import decode_text
from blastcell.model.display import name_to_text, one_line
from blastcell.model.errors import BadInputError, NotFoundError
from blastcell.model.policy.certificates import Certificate, Purpose
from blastcell.rule_sets.certificates import add_certificates, read_certificates, remove_certificates
from blastcell.store.store import Store

_RESCORE = "This counts for whatever is analysed or rescored from now on."


@click.group()
def certificates() -> None:
    """Trust publishers and roots of signed files, and import revocation lists."""


def _as_fingerprint(text: str) -> str | None:
    digits = re.sub(r"[\s:\u200e]", "", text).lower()  # Windows copies an invisible mark along with it.
    return digits if re.fullmatch(r"[0-9a-f]{64}", digits) else None


def _contents(path: str) -> list[bytes]:
    """Return each item of a file in PEM, or the one item of a file in DER."""
    with open_sample(path)[0] as file:
        data = file.read()
    if data.startswith(b"\x30"):
        return [data]
    lines = (line.strip() for line in decode_text(data).splitlines())
    return [content for _, _, content in pem.unarmor("\n".join(lines).encode(), multiple=True)]


def _parsed(content: bytes, purpose: Purpose) -> Certificate:
    fingerprint = hashlib.sha256(content).hexdigest()
    if purpose == "revocations":
        facts = crl.CertificateList.load(content, strict=True)["tbs_cert_list"]
        name = f"{facts['issuer'].human_friendly}, of {facts.native['this_update']:%Y-%m-%d}"
        return Certificate(purpose, fingerprint, one_line(name, 300), content)
    certificate = x509.Certificate.load(content, strict=True)
    name = one_line(certificate.subject.human_friendly, 300)
    if purpose == "publisher" and certificate.ca and not certificate.self_issued:
        raise BadInputError(f"That is the certificate of an authority: {name}. Give the publisher's own.")
    return Certificate(purpose, fingerprint, name, content if purpose == "root" else b"")


def _read(path: str, purpose: Purpose) -> list[Certificate]:
    try:
        contents = _contents(path)
        return [_parsed(one, purpose) for one in (contents[:1] if purpose == "publisher" else contents)]
    except (ValueError, TypeError, KeyError) as error:
        wanted = "a revocation list" if purpose == "revocations" else "a certificate"
        raise BadInputError(f"{one_line(name_to_text(path))} is not {wanted} in PEM or DER.") from error


def _add(store: Store, added: list[Certificate]) -> None:
    add_certificates(store.home, added)
    for one in added:
        store.audit.add(operator(), f"imported a certificate ({one.purpose})", f"{one.fingerprint}, {one.name}")
        click.echo(f"{one.purpose}\t{one.fingerprint}\t{one.name}")
    say(_RESCORE)


def _signer_in(store: Store, number: int) -> Certificate:
    static = store.analyses.report(store.analyses.get(number)).static
    signature = static.signature if static else None
    if signature is None or signature.state != "valid":
        raise BadInputError(f"The sample of analysis {number} has no valid signature.")
    return Certificate("publisher", signature.fingerprint, signature.signer)


@certificates.command()
@click.argument("certificate", required=False)
@click.option("--analysis", type=int, metavar="ID", help="Take the certificate that has validly signed this sample.")
def trust(certificate: str | None, analysis: int | None) -> None:
    """Trust a publisher, by the file of its CERTIFICATE or by that certificate's SHA-256. A name is never enough."""
    if (certificate is None) == (analysis is None):
        raise click.UsageError("Give either a certificate or --analysis.")
    if certificate is None:
        store = open_store()
        return _add(store, [_signer_in(store, analysis or 0)])
    if os.path.exists(certificate):
        added = _read(certificate, "publisher")
    elif fingerprint := _as_fingerprint(certificate):
        added = [Certificate("publisher", fingerprint, "given by its fingerprint")]
    else:
        raise BadInputError(
            f"{one_line(name_to_text(certificate), 200)} is neither a file nor a certificate's SHA-256, which has 64 "
            "digits. Anyone can take a publisher's name, so a name cannot be trusted."
        )
    return _add(open_store(), added)


@certificates.command("add-root")
@click.argument("file")
def add_root(file: str) -> None:
    """Trust the root certificates in FILE, besides those that are shipped. This trusts no publisher."""
    added = _read(file, "root")
    _add(open_store(), added)


@certificates.command("add-crl")
@click.argument("file")
def add_crl(file: str) -> None:
    """Import the revocation lists in FILE. No others are known, since the appliance fetches nothing."""
    added = _read(file, "revocations")
    _add(open_store(), added)


@certificates.command("list")
def list_certificates() -> None:
    """Print the purpose, the SHA-256 and the name of each import."""
    for one in read_certificates(open_store().home):
        click.echo(f"{one.purpose}\t{one.fingerprint}\t{one.name}")


@certificates.command()
@click.argument("fingerprint")
def remove(fingerprint: str) -> None:
    """Remove the import that has this SHA-256."""
    store = open_store()
    removed = remove_certificates(store.home, _as_fingerprint(fingerprint) or "")
    if not removed:
        raise NotFoundError("No import has that SHA-256. blastcell certificates list shows them.")
    for one in removed:
        store.audit.add(operator(), f"removed a certificate ({one.purpose})", f"{one.fingerprint}, {one.name}")
    say(_RESCORE)
