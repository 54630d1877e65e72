"""Which sites are popular, and on which anyone can publish. The lists are those that MISP's warning lists ship."""

import importlib.util
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

# Well-known hosts on which anyone can publish. An entry that begins with a dot stands for all hosts below it.
_OPEN_LISTS = ("lots-project", "url-shortener", "link-in-bio", "public-ipfs-gateways")
_OTHER_OPEN_HOSTS = frozenset(
    """
    .githubusercontent.com gist.github.com codeload.github.com codeberg.org huggingface.co .sourceforge.net
    registry.npmjs.org files.pythonhosted.org unpkg.com cdn.jsdelivr.net script.google.com drive.usercontent.google.com
    forms.gle forms.microsoft.com .dropboxusercontent.com .ct.sendgrid.net .list-manage.com t.me discordapp.com
    media.discordapp.net hooks.slack.com webhook.site .mailchi.mp .campaign-archive.com .hs-sites.com .ampproject.org
    .docusign.net .jotform.com .surveymonkey.com
    """.split()  # noqa: SIM905 - a list of quoted names would take a line for each
)


class _WarningList(Struct):
    list: frozenset[str]


@cache
def listed_in(name: str) -> frozenset[str]:
    """Read a warning list from the package's data. The package's own classes take a second to index one."""
    package = importlib.util.find_spec("pymispwarninglists")
    assert package and package.origin
    path = Path(package.origin).parent / "data/misp-warninglists/lists" / name / "list.json"
    return msgspec.json.decode(path.read_bytes(), type=_WarningList).list


def with_parents(name: str) -> list[str]:
    """List a host name and each domain above it."""
    labels = name.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


def is_open(host: str, *, with_subdomains: bool = True) -> bool:
    """Tell whether anyone can publish on a host."""
    names = [host, host.removeprefix("www.")]
    if with_subdomains:
        names += [f".{name}" for name in with_parents(host)]
    return any(not listed.isdisjoint(names) for listed in (_OTHER_OPEN_HOSTS, *map(listed_in, _OPEN_LISTS)))


def is_dynamic_dns(site: str) -> bool:
    """Tell whether anyone can get a name below a site."""
    return f".{site}" in listed_in("dynamic-dns")


def is_popular(site: str) -> bool:
    """Tell whether a site is among the million most visited, by the Tranco list."""
    return site in listed_in("tranco")


def is_well_known(site: str) -> bool:
    """Tell whether a site is among the ten thousand most visited."""
    return site in listed_in("tranco10k")
