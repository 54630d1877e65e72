"""The settings of watched folders and mailboxes. The passwords are for the feeder role alone."""

from typing import Annotated, Literal

from msgspec import Meta

from blastcell.config.table import Table

_Seconds = Annotated[float, Meta(ge=0.1, le=86400)]
FeedName = Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_-]{0,31}\Z")]


class OAuth(Table, frozen=True):
    """How to get a token for a mail server: with a refresh token if there is one, and else as the client itself."""

    token_url: Annotated[str, Meta(pattern=r"^https://[^\s/]+(/[!-~]*)?\Z")]
    client_id: str
    client_secret: str
    scope: str = ""
    refresh_token: str = ""


class FolderFeed(Table, frozen=True, tag_field="kind", tag="folder"):
    """A watched folder. A file is taken once it has not changed for `settle_seconds`."""

    path: Annotated[str, Meta(pattern=r"^/.")]
    settle_seconds: _Seconds = 5
    poll_seconds: _Seconds = 1
    priority: Literal["low", "normal", "high"] = "normal"


class MailboxFeed(Table, frozen=True, tag_field="kind", tag="imap"):
    """An IMAP mailbox. Without `move_to`, a mail that has been taken stays where it is, marked as read."""

    host: Annotated[str, Meta(min_length=1)]
    user: str
    password: str = ""
    oauth: OAuth | None = None
    security: Literal["tls", "starttls"] = "tls"
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    folder: str = "INBOX"
    move_to: str = ""
    authority: str = ""
    poll_seconds: _Seconds = 30
    priority: Literal["low", "normal", "high"] = "normal"


Feed = FolderFeed | MailboxFeed
