"""One fact, and its lines in the text that rules match."""

from collections.abc import Iterator
from typing import NamedTuple

from blastcell.model import rule_lines


class Fact(NamedTuple):
    """One fact. `location` points to where in the report it comes from."""

    action: str
    subject: str
    location: str
    fields: dict[str, str]

    def lines(self) -> Iterator[bytes]:
        tail = rule_lines.fields({"at": self.location, **self.fields})
        for subject in rule_lines.subjects(self.subject):
            line = b"%s %s%s\n" % (self.action.encode(), subject, tail)
            yield line.decode(errors="ignore").encode()  # A window may end inside a character.


def fact(action: str, subject: str, location: str, /, **fields: str | bool) -> Fact:
    """Make a fact. A field that is true or false is written as `yes` or `no`."""
    yes_or_no = {True: "yes", False: "no"}
    return Fact(
        action,
        subject,
        location,
        {key: yes_or_no[one] if isinstance(one, bool) else one for key, one in fields.items()},
    )
