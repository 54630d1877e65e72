"""How a process failed or ended, apart from its events."""

from dataclasses import dataclass, field

_MAX_SHELL_ERROR_BYTES = 4096


@dataclass(slots=True)
class Outcome:
    shell_errors: bytearray = field(default_factory=bytearray)  # the end of a shell's own error output
    errors_before_last_child: int = 0  # in bytes
    failed_exec: tuple[str, str] | None = None  # the path and the errno, unless a later exec worked
    has_uncaught_error: bool = False
    has_lost_stderr: bool = False  # It closed or redirected the one that the agent records.
    has_read_its_input: bool = False  # the empty one that the agent gave the command
    is_idle: bool | None = None  # in every thread when the run was ended; None if that was not seen

    def add_shell_error(self, text: bytes) -> None:
        self.shell_errors += text
        surplus = max(0, len(self.shell_errors) - _MAX_SHELL_ERROR_BYTES)
        del self.shell_errors[:surplus]
        self.errors_before_last_child = max(0, self.errors_before_last_child - surplus)

    def started_a_child(self) -> None:
        """Record that the process forked or called exec."""
        self.errors_before_last_child = len(self.shell_errors)
