"""An ELF program for another CPU. The guest's kernel hands it to qemu-user."""

import re

from blastcell.model.intake import Identity, Outline
from blastcell.model.steps import Actor, Step, absolute
from blastcell.platforms.kind import Kind
from blastcell.platforms.runner import Runner

_CPUS = ("SPARC", "m68k", "MIPS", "PowerPC", "S/390", "ARM", "SH4", "AArch64", "RISC-V")
_OWN_FILES = re.compile(
    r"/etc/qemu-binfmt/|/usr/[\w-]+-linux-gnu\w*/|/proc/(sys/vm/(mmap_min_addr|overcommit_memory)|\d+/maps)$"
    r"|/sys/(devices/system/cpu|kernel/mm)/|/usr/bin/qemu-|/memfd:qemu-open|/etc/qemu/|/usr/(local/)?(lib|etc)/"
)


class _Emulator(Runner):
    path = re.compile(r"/usr/bin/qemu-\w+-static")

    def carried(self, argv: tuple[str, ...], named: str, folder: str) -> tuple[str, tuple[str, ...]] | None:
        was_put_first_by_the_kernel = len(argv) > 2 and argv[1] == named
        return (absolute(named, folder), argv[2:]) if was_put_first_by_the_kernel else None

    def owns(self, actor: Actor, step: Step) -> bool:
        if step.action in ("open", "read", "list", "find"):
            return step.subject == actor.path or bool(_OWN_FILES.match(step.subject))
        if step.action == "memfd":
            return step.subject == "qemu-open"
        return step.action in ("map_exec", "thread")


class _Emulated(Kind):
    def recognise(self, outline: Outline) -> Identity | None:
        binary = outline.binary_of("ELF", "program")
        if binary is None or binary.is_x86:
            return None
        if binary.cpu.startswith(_CPUS):
            return Identity(outline.type, self.name)
        return Identity(outline.type, reason="no guest emulates its CPU")


QEMU = _Emulated(
    name="qemu",
    profile="cpus",
    runner=_Emulator(),
    program="qemu-.*",
    sign="executed",
    cannot_load=r"^(qemu-[\w-]+|\w+-binfmt-P): ",
)
