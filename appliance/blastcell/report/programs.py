"""The rows with which every rendering says who made a program, and what it installed."""

from collections.abc import Iterator, Sequence

from blastcell.model.display import defang, some_of
from blastcell.model.results.programs import REVOCATION_NOTE, Installation, Signature, StartEntry
from blastcell.model.results.report import Static

_SHOWN = 5


def _revocation(signature: Signature) -> str:
    if signature.revocation_list:
        return f"Its issuer's revocation list of {signature.revocation_list} does not name it. {REVOCATION_NOTE}"
    return f"Whether it was revoked is unknown. {REVOCATION_NOTE}"


def signature_sentences(signature: Signature) -> str:
    """Say who signed a file, and how far that can be believed."""
    if signature.state == "none":
        return "None."
    if signature.state != "valid":
        claim = f" It claims to be by {signature.signer}." if signature.signer else ""
        return f"{'Broken' if signature.state == 'broken' else 'Not trusted'}. {signature.reason}{claim}"
    trust = ", a publisher that an admin trusts" if signature.trusted_publisher else ""
    when = f"Signed on {signature.signed_at[:10]}." if signature.signed_at else "It has no trusted timestamp."
    return f"Valid, by {signature.signer}{trust}. {when} {_revocation(signature)}"


def maker_rows(static: Static, sample_type: str) -> dict[str, str]:
    """Return what is known of a file's maker, by label. A row may be empty."""
    signature = static.signature
    could_be_signed = sample_type.startswith(("Windows", "MSIX")) and not sample_type.endswith(("metadata", "shortcut"))
    is_worth_a_row = signature is not None and (signature.state != "none" or could_be_signed)
    version = static.version
    return {
        "Signature": signature_sentences(signature) if signature and is_worth_a_row else "",
        "Certificate": f"{signature.fingerprint}, from {signature.issuer}" if signature and signature.issuer else "",
        "Signer": f"{signer}. This is not verified." if (signer := static.header.get("signer, not verified")) else "",
        "Calls itself": " ".join(filter(None, (version.product or version.description, version.version))),
        "Company": version.company,
        "First named": version.original_name,
        "Asks for": some_of([name.removeprefix("android.permission.") for name in static.permissions], 20)
        if static.permissions
        else "",
        "Hides": some_of([one.replace("://", "[://]") for one in static.hidden_strings])
        if static.hidden_strings
        else "",
    }


def _entries(entries: Sequence[StartEntry]) -> list[str]:
    return [f"{one.name}: {one.command}{' (its own program)' if one.own else ''}" for one in entries]


def installation_lists(installed: Installation) -> dict[str, Sequence[str]]:
    """Return the lists of what was installed, by label. The empty ones are there too, since they say something."""
    return {
        "Files": installed.files,
        "Start-up": _entries(installed.start_up),
        "Services": _entries(installed.services),
        "Drivers": _entries(installed.drivers),
        "Certificates": installed.certificates,
        "Hosts": [defang(host) for host in installed.hosts],
    }


def product_sentence(installed: Installation) -> str:
    if not installed.product:
        return "It registered no product that Windows could uninstall."
    name = " ".join(filter(None, (installed.product, installed.version)))
    return f"It registered {name}, by {installed.publisher}." if installed.publisher else f"It registered {name}."


def installation_rows(installed: Installation | None) -> Iterator[tuple[str, str]]:
    """Yield a short row for each list, for a terminal or a page of paper."""
    if installed:
        yield "Product", product_sentence(installed)
        for label, values in installation_lists(installed).items():
            yield label, some_of(values, _SHOWN) if values else "none"
