"""The paths of a guest's files inside a slot. They are the same in every slot."""

from pathlib import Path

IMAGE = Path("/image")
AGENT = Path("/agent")
SNAPSHOT = Path("/snapshot")
SLOT = Path("/slot")
DISK = SLOT / "disk.qcow2"
KERNEL = IMAGE / "vmlinuz"
KERNEL_STUB = SLOT / "vmlinuz"  # QEMU reads all of a kernel and keeps it, even for a guest that has already booted.
INITRD = SLOT / "initrd"
CHANNEL = SLOT / "agent.sock"
CONSOLE = SLOT / "console.log"
# Each has a file system of its own, so that a guest which has filled its disk can still be saved.
LIBVIRT = SLOT / "libvirt"
SAVE = SLOT / "save"
# What a saved guest consists of: its memory, its changes to the image, and what libvirt learnt about QEMU.
SNAPSHOT_FILES = ("memory", "disk.qcow2", "capabilities.xml")
