"""Whom a sender or a page poses as: an executive, a brand, or our own IT."""

import re
from collections.abc import Iterator

from blastcell.facts._addresses import Mailbox, mailbox
from blastcell.facts._domains import Organisation, domain_of
from blastcell.facts._lookalikes import skeleton
from blastcell.model.domains.brands import BRANDS
from blastcell.model.domains.sites import is_under, site_of

# Words that stand beside a name without making it another's.
_BESIDE_A_BRAND = """
    the support team security service services customer care account accounts billing online alert alerts notification
    notifications center centre help desk helpdesk admin id inc ltd llc corporation com official no reply noreply via
    365 express delivery department mail drive docs cloud sign business prime pay kundenservice sicherheit soporte
    seguridad suporte equipe équipe sécurité client servizio clienti
"""
_OF_IT = re.compile(
    r"\b((?-i:I\.?T|ICT|EDV)\b|it[ -]?(support|service|desk|team|abteilung)|help ?desk|service ?desk|webmail"
    r"|(e-?mail|mail ?box|system|server|network|domain|web) ?(administrator|admin|security|support)"
    r"|systemadministrator|(service|support) informatique|soporte (técnico|informático)|suporte (de ti|técnico)"
    r"|supporto (tecnico|informatico)|systeembeheer|техподдержка|системный администратор)",
    re.IGNORECASE,
)
_FEWEST_WORDS_OF_A_PERSON = 2


def _words(name: str) -> set[str]:
    """Return the words of a name, in a form that case, accents and look-alike letters do not change."""
    return {skeleton(word) for word in re.findall(r"[^\W_]+", name.casefold())}


def name_key(name: str) -> str:
    """Return a form of a name under which it is remembered. One word, such as "Support", tells nobody apart."""
    words = _words(name)
    return " ".join(sorted(words)) if len(words) >= _FEWEST_WORDS_OF_A_PERSON else ""


def executives_in(author: Mailbox, ours: Organisation, *, is_authenticated: bool) -> Iterator[str]:
    """Yield the executives whose name an author has, unless it writes from an address that the admin has listed."""
    listed = [mailbox(entry) for entry in ours.executives]
    if not (is_authenticated and any(author.address == one.address for one in listed)):
        yield from (one.name for one in listed if _words(one.name) and _words(one.name) <= _words(author.name))


def brand_domains(ours: Organisation) -> dict[str, tuple[str, ...]]:
    """Return the domains of each brand. The admin's entries add to the shipped ones."""
    return {name: (*BRANDS.get(name, ()), *ours.brands.get(name, ())) for name in BRANDS | ours.brands}


def brands_in(author: Mailbox, ours: Organisation) -> Iterator[str]:
    """Yield the brands that an author is shown as, and whose domains its address is not in."""
    words = _words(author.name)
    brands = brand_domains(ours)
    named = [brand for brand in brands if _words(brand) and _words(brand) <= words]
    others = words - _words(" ".join((_BESIDE_A_BRAND, *named)))
    if not others and not any(is_under(domain_of(author.address), brands[brand]) for brand in named):
        yield from named


def brands_on(heading: str, ours: Organisation) -> Iterator[str]:
    """Yield the brands that a page names in its title or its first lines."""
    words = _words(heading)
    return (brand for brand in brand_domains(ours) if _words(brand) and _words(brand) <= words)


def is_shown_as_our_it(author: Mailbox, ours: Organisation) -> bool:
    """Tell whether a display name is that of an IT department, and names no organisation but ours."""
    if not _OF_IT.search(author.name):
        return False
    our_names = " ".join(site_of(domain).partition(".")[0] for domain in ours.domains)
    return _words(_OF_IT.sub(" ", author.name)) <= _words(f"{_BESIDE_A_BRAND} {our_names}")
