"""The mirrors that packages' dependencies are fetched from."""

from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from blastcell.config._allowlists import Allowlist
from blastcell.config._table import Table

GRANT = "(mirrors)"  # the name of their allowlist, which no admin's can have
_Url = Annotated[str, Meta(pattern=r"^(https?://[\w.-]+(:\d{1,5})?(/[\w./~%+-]*)?)?\Z")]


class Mirrors(Table, frozen=True):
    """`hosts` are further ones that they link to, or where one really is, as in an allowlist."""

    pypi: _Url = ""
    npm: _Url = ""
    debian: _Url = ""
    hosts: tuple[str, ...] = ()
    authority: str = ""  # PEM certificates to trust

    def __post_init__(self) -> None:
        self.allowlist()

    def urls(self) -> dict[str, str]:
        """Of those that are named, by their ecosystem."""
        named = {"pypi": self.pypi, "npm": self.npm, "debian": self.debian}
        return {ecosystem: url for ecosystem, url in named.items() if url}

    def allowlist(self) -> Allowlist:
        """All that a guest may reach while it fetches."""
        urls = map(urlsplit, self.urls().values())
        own = (f"{url.hostname}:{url.port or (443 if url.scheme == 'https' else 80)}" for url in urls)
        return Allowlist((*own, *self.hosts), self.authority)
