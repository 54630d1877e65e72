"""What the kinds that are opened on the screen share."""

from dataclasses import dataclass

from blastcell.config._profiles import DESKTOP, USER_ID
from blastcell.model._evidence import Bait, CommandNote
from blastcell.model._job import Options
from blastcell.model._visit import TYPED_PASSWORD
from blastcell.platforms._kind import Kind, Sign, Start

VISIT = ("/usr/local/lib/desktop/python", "-ES", "/usr/local/lib/desktop/visit.py")
# Beside any other sample, it presses the default button of each window that comes up.
ANSWERING_DIALOGS = CommandNote("sample", (*VISIT, "dialogs"), role="visit", check="nothing")
_LOGIN_NAME = "accounts@corp.example"


@dataclass(frozen=True, kw_only=True)
class Visited(Kind):
    """Its command plays the victim. The sample's work is that of the program which it is opened in."""

    profile: str | None = DESKTOP
    sign: Sign | None = "opened"

    def uid(self, options: Options) -> int:
        """The screen is the user's."""
        return USER_ID

    def variables(self, options: Options, bait: Bait) -> dict[str, str]:
        password = next((secret.value for secret in bait.secrets if secret.kind == TYPED_PASSWORD), "")
        return {"LOGIN": f"{_LOGIN_NAME}:{password}", "SLEEPS": options.sleeps}

    def first_command(self, start: Start) -> CommandNote:
        target = start.url if start.url and self.opens_urls else start.path
        return CommandNote("sample", (*self.argv, target), start.path, role="visit")
