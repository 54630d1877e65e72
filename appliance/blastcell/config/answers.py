"""The settings of the answers that reporters get. They hold a password, and are for the notifier role alone."""

from string import Template
from typing import Annotated, Literal

from msgspec import Meta

from blastcell.config.feeds import OAuth
from blastcell.config.table import Table

PLACEHOLDERS = ("subject", "sender", "verdict", "reason", "analysis")
_THANKS = 'Thank you for reporting the mail "$subject" from $sender.\n\n'
_IF_YOU_ACTED = "If you have already clicked, answered, paid or typed a password, tell the security team at once.\n"


class Templates(Table, frozen=True):
    """The answer's subject, and its text for each verdict. An empty text sends no answer."""

    subject: str = "The mail that you reported is $verdict"
    malicious: str = f"{_THANKS}It is malicious. Please delete it. {_IF_YOU_ACTED}"
    suspicious: str = f"{_THANKS}It is probably not genuine. Please do not act on it. {_IF_YOU_ACTED}"
    inconclusive: str = f"{_THANKS}We could not tell whether it is genuine. Ask the sender by phone before you act.\n"
    clean: str = f"{_THANKS}We found nothing harmful in it.\n"

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            template = Template(getattr(self, name))
            if not (template.is_valid() and {*template.get_identifiers()} <= {*PLACEHOLDERS}):
                known = ", ".join(f"${placeholder}" for placeholder in PLACEHOLDERS)
                raise ValueError(f"{name} may use only {known}, and $$ for a dollar sign")


class AnswerSettings(Table, frozen=True):
    """The SMTP server that sends the answers. Without a `user`, it is not signed in to."""

    host: Annotated[str, Meta(min_length=1)]
    sender: Annotated[str, Meta(pattern=r"^[\w.+-]+@[\w.-]+\Z")]
    security: Literal["tls", "starttls", "none"] = "starttls"
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    user: str = ""
    password: str = ""
    oauth: OAuth | None = None
    templates: Templates = Templates()

    def __post_init__(self) -> None:
        if self.user and self.security == "none":
            raise ValueError('signing in needs security = "tls" or "starttls"')
