"""What the trace says of how one process fared, beyond its events."""

from dataclasses import dataclass, field

_MAX_COMPLAINT = 4096


@dataclass(slots=True)
class Fate:
    complaints: bytearray = field(default_factory=bytearray)  # the end of what a shell said in its own voice
    said_before_its_last_child: int = 0  # how much of that
    failed_exec: tuple[str, str] | None = None  # the path and the errno, unless a later exec worked
    has_uncaught_error: bool = False
    has_read_its_input: bool = False  # the empty one that the agent gave the command
    is_idle: bool | None = None  # in every thread when the run was ended; None if that was not seen

    def complain(self, text: bytes) -> None:
        self.complaints += text
        surplus = max(0, len(self.complaints) - _MAX_COMPLAINT)
        del self.complaints[:surplus]
        self.said_before_its_last_child = max(0, self.said_before_its_last_child - surplus)

    def started_a_child(self) -> None:
        """Or became another program."""
        self.said_before_its_last_child = len(self.complaints)
