"""A kernel module."""

from blastcell.model.evidence import CommandNote
from blastcell.model.intake import Identity, Outline
from blastcell.platforms.kind import Kind, Start


class _Module(Kind):
    def recognise(self, outline: Outline) -> Identity | None:
        binary = outline.binary_of("ELF", "module")
        return Identity(outline.type, self.name) if binary and binary.is_x86 else None

    def first_command(self, start: Start) -> CommandNote:
        return CommandNote("load", (*self.argv, start.path, *start.args), start.path, role="tool", check="succeeds")


MODULE = _Module(
    name="module",
    argv=("/usr/sbin/insmod",),
    program="kmod",
    caveat="What a module does inside the kernel is not traced.",
)
