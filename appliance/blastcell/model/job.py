"""The options of an analysis."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal
from urllib.parse import unquote

import msgspec
from msgspec import Meta, Struct

from blastcell.model.display import one_line, refang
from blastcell.model.errors import BadInputError

MAX_TIMEOUT = 3600
MAX_ARGUMENTS = 256
MAX_STAGED_URLS = 16
MAX_ATTACHMENTS = 64
MAX_PASSWORDS = 16
MAX_PICKS = 100
AUTO = "auto"  # as a profile or a launcher: the appliance chooses
CLOSED_NETWORKS = ("simulated", "none")  # Any other is one that an admin has named.
UNPACK = "unpack"  # as a launcher: it is not run, but its members are

_Argument = Annotated[str, Meta(max_length=2048, pattern=r"^[^\x00]*\Z")]
_NetworkName = Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_-]{0,31}\Z")]


class StagedContent(Struct, frozen=True):
    """Content that the analyst supplies for a URL. It is stored among the analysis's files."""

    url: Annotated[str, Meta(max_length=2048)]
    sha256: str


class Attachment(Struct, frozen=True):
    """A file that goes beside the sample, such as a package that it depends on."""

    name: str
    sha256: str


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    """The options that say how to run a sample. The API's fields and the command's flags are made from these."""

    timeout: Annotated[int, Meta(ge=1, le=MAX_TIMEOUT, description="End the run after this many seconds.")] = 120
    user: Annotated[Literal["root", "user"], Meta(description="The account that runs the sample.")] = "root"
    profile: Annotated[str, Meta(description="The guest to use.")] = AUTO
    args: Annotated[
        tuple[_Argument, ...], Meta(max_length=MAX_ARGUMENTS, description="The sample's arguments, one to a field.")
    ] = ()
    network: Annotated[
        _NetworkName, Meta(description="`simulated`, `none`, or one that an admin has opened to analyses.")
    ] = "simulated"
    sleeps: Annotated[Literal["cut", "real"], Meta(description="Cut long sleeps short, or let them last.")] = "cut"
    stages: Annotated[
        tuple[StagedContent, ...], Meta(max_length=MAX_STAGED_URLS, description="A file to serve for a URL.")
    ] = ()
    launcher: Annotated[str, Meta(description="What to run the sample as, such as `bash` or `python`.")] = AUTO
    passwords: Annotated[
        tuple[_Argument, ...], Meta(max_length=MAX_PASSWORDS, description="A password for an archive or a document.")
    ] = ()
    members: Annotated[
        tuple[str, ...], Meta(max_length=MAX_PICKS, description="Run only the member that has this path.")
    ] = ()
    attachments: Annotated[
        tuple[Attachment, ...],
        Meta(max_length=MAX_ATTACHMENTS, description="A dependency, or a file to put beside it."),
    ] = ()


def is_url(text: str) -> bool:
    """Tell whether text, defanged or not, is a URL that the simulated internet can answer."""
    return (
        bool(re.fullmatch(r"(?i:https?|t?ftp)://[^/\s\0]+(/[^\s\0]*)?", url := refang(text.strip())))
        and len(url) <= 2048
    )


def is_package_url(text: str) -> bool:
    """Tell whether text names one version of one package, as pkg:pypi/six@1.16.0 does."""
    return bool(re.fullmatch(r"pkg:[a-z]+/[\w%@./-]{1,250}@[\w%.+!~-]{1,100}(\?[\w%:,=&.-]*)?", text.strip(), re.ASCII))


def parse_staged_url(text: str) -> str:
    """Validate and refang a URL that an analyst typed."""
    if not is_url(text):
        raise BadInputError(f"{one_line(text, 80)} is not an http, https, ftp or tftp URL of up to 2,048 characters.")
    return refang(text.strip())


def staged_url_key(url: str) -> str:
    """Normalise a URL for matching staged content: drop the scheme, the user, a default port and the escaping."""
    host, _, path = url.partition("://")[2].partition("#")[0].partition("/")
    return f"{re.sub(r':(80|443|21|69)$', '', host.rpartition('@')[2].lower())}/{unquote(path)}"


def parse_options(given: Mapping[str, object]) -> Options:
    """Validate the options of an analysis. Raise BadInputError, naming the option that is wrong."""
    try:
        return msgspec.convert(given, Options)
    except (msgspec.ValidationError, UnicodeError) as error:
        problem, _, option = str(error).replace("`", "").partition(" - at $.")
        raise BadInputError(f"{option}: {problem}." if option else problem) from error
