"""An ELF program for the guest's own CPU."""

from blastcell.model.intake import Identity, Outline
from blastcell.platforms.kind import Kind


class _Elf(Kind):
    def recognise(self, outline: Outline) -> Identity | None:
        binary = outline.binary_of("ELF", "program")
        return Identity(outline.type, self.name) if binary and binary.is_x86 else None


ELF = _Elf(
    name="elf",
    program="ld-linux.*",
    sign="executed",
    cannot_load=r"error while loading shared libraries|symbol lookup error|version `[\w.]+' not found",
    uncaught=r"^goroutine \d+ \[running\]|^thread '.*' panicked at",  # Go's and Rust's
)
