"""The pipeline's handle on a slot."""

import contextlib
import shutil
import socket
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from msgspec.structs import replace

from blastcell.config.allowlists import Allowlist
from blastcell.config.settings import Limits
from blastcell.confinement.jobs import memory_file
from blastcell.confinement.messages import Reply, SpawnRequest, await_reply, has_hung_up, send
from blastcell.confinement.spawner import Spawner
from blastcell.guest.agent import SEND_SECONDS, Agent
from blastcell.guest.input import Stroke, strokes
from blastcell.guest.paths import SNAPSHOT_FILES
from blastcell.guest.shared_memory import SplitSnapshot
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import Decoys
from blastcell.model.guest.screen import ScreenAction
from blastcell.model.machine import Machine
from blastcell.network.internet.authority import Authority
from blastcell.network.internet.world import InternetSettings
from blastcell.slot._meter import Meter

_ORDER_SECONDS = 10
_STROKE_SECONDS = 0.015
# The guest's kernel holds about 20 keys, and then drops them all. An emulated screen may take seconds to ask for them.
_EMULATED_KEY_SECONDS = 0.15


class Relayed(NamedTuple):
    """A slot's socket to the relay, and the allowlist that applies to it."""

    relay: socket.socket
    allowlist: Allowlist


class Slot:
    """One running guest, with its bridge and simulated internet. Closing the slot discards all of it."""

    def __init__(
        self,
        spawner: Spawner,
        machine: Machine,
        limits: Limits,
        *,
        silent: bool = False,
        saved: str | None = None,
        first_stream: int = 1,
        split: SplitSnapshot | None = None,
        starts_paused: bool = False,
    ) -> None:
        self.machine = machine
        self.decoys = Decoys()
        self._only_sleeps = machine.accelerator == "kvm" and not machine.hardware
        self._ordering = threading.Lock()
        self._order_seconds = limits.scaled(_ORDER_SECONDS)
        seconds = limits.restore_seconds if machine.snapshot else limits.boot_seconds
        send_seconds = limits.scaled(SEND_SECONDS) if machine.snapshot else limits.boot_seconds
        with contextlib.ExitStack() as opened:
            request = SpawnRequest(
                "slot", machine, silent, saved, is_mapped=split is not None, starts_paused=starts_paused
            )
            self._control = opened.enter_context(spawner.spawn(request))
            if split:
                with contextlib.suppress(OSError):  # If the slot is dead, waiting for its reply says why.
                    send(self._control, Reply(), [file.fileno() for file in split])
            self.tap = opened.enter_context(self._take_socket(seconds))
            self._internet = opened.enter_context(self._take_socket(seconds))
            channel, *thread_counts = await_reply(self._control, "The slot", seconds)[1]
            self.meter = opened.enter_context(contextlib.closing(Meter(thread_counts, limits)))
            self.channel = opened.enter_context(socket.socket(fileno=channel))
            self.agent = Agent(self.channel, first_stream, send_seconds)  # An imported machine has another.
            self._opened = opened.pop_all()

    def __enter__(self) -> "Slot":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take_socket(self, seconds: float) -> socket.socket:
        return socket.socket(fileno=await_reply(self._control, "The slot", seconds)[1][0])

    def _order(
        self, order: str | Stroke, seconds: float | None = None, fds: Sequence[int] = ()
    ) -> tuple[str, list[int]]:
        with self._ordering:
            try:
                send(self._control, order, fds)
            except OSError as error:
                raise ApplianceError("The slot died unexpectedly.") from error
            return await_reply(self._control, "The slot", seconds or self._order_seconds)

    def open_internet(
        self,
        authority: Authority,
        staged_content: Mapping[str, bytes],
        journal: BinaryIO,
        allowed: Relayed | None = None,
        mirrors: Relayed | None = None,
    ) -> None:
        """Start the simulated internet. Until this call, the guest's connections are accepted but not answered."""
        internet = InternetSettings(authority, tuple((url, len(content)) for url, content in staged_content.items()))
        if allowed:
            internet = replace(
                internet, allowed=tuple(allowed.allowlist.routes()), has_proxy=bool(allowed.allowlist.proxy)
            )
        if mirrors:
            internet = replace(internet, mirrors=tuple(mirrors.allowlist.routes()))
        to_the_relay = [one.relay.fileno() for one in (allowed, mirrors) if one]
        try:
            with memory_file(b"".join(staged_content.values())) as contents:
                send(self._internet, internet, [journal.fileno(), contents.fileno(), *to_the_relay])
        except OSError as error:
            raise ApplianceError("The simulated internet died unexpectedly.") from error

    def has_died(self) -> bool:
        """Tell whether the slot's processes or its guest have ended."""
        return has_hung_up(self._control, self.agent.fileno())

    def pause(self) -> None:
        """Pause the guest, so that it costs almost nothing while it waits."""
        if self._only_sleeps:
            # The TSC would run on in a stopped guest, whose clocks would then jump and set off its watchdogs.
            # So only the agent sleeps, until it is next spoken to.
            self.agent.confirm(self.agent.drain(hold=True), "go to sleep", self._order_seconds)
        else:
            self._order("pause")

    def resume(self) -> None:
        """Undo `pause`."""
        if not self._only_sleeps:
            self._order("resume")

    def new_picture(self) -> BinaryIO | None:
        """Return a screenshot in QEMU's format, or None if the screen has not changed. The caller closes it."""
        fds = self._order("picture")[1]
        return open(fds[0], "rb") if fds else None

    def use_screen(self, actions: Sequence[ScreenAction]) -> None:
        """Work the mouse and the keyboard."""
        is_emulated = self.machine.accelerator == "tcg"
        for stroke in strokes(actions):
            self._order(stroke)
            time.sleep(_EMULATED_KEY_SECONDS if is_emulated and stroke[0]["type"] == "key" else _STROKE_SECONDS)

    def operate(self, what: Literal["eject", "reset", "power button", "stay off"]) -> None:
        """Work an imported machine's drive or buttons. Unless told to stay off, it starts again when it powers off."""
        self._order(what)

    def insert_cd(self, image: BinaryIO) -> None:
        self._order("insert", fds=[image.fileno()])

    def resets(self) -> int:
        """Return how often an imported machine has been reset. One reboot may take several resets."""
        return int(self._order("resets")[0])

    @contextlib.contextmanager
    def files(self, which: Literal["save", "memory", "disks", "firmware"], seconds: float) -> Iterator[list[BinaryIO]]:
        """Open some of the guest's files for the block.

        "save" stops the guest, and gives SNAPSHOT_FILES. "memory" gives a copy of a paused guest's. "disks" gives the
        base and the overlay. "firmware" gives the UEFI variables and the TPM's state, which may be empty.
        """
        with contextlib.ExitStack() as opened:
            yield [opened.enter_context(open(fd, "rb")) for fd in self._order(which, seconds)[1]]

    def console(self) -> str:
        return self._order("console")[0]

    def disk_is_full(self) -> bool:
        return bool(self._order("disk")[0])

    def image_is_intact(self, seconds: float) -> bool:
        return bool(self._order("image", seconds)[0])

    def internet_answers(self, seconds: float) -> bool:
        """Tell whether the simulated internet still responds. Call it only after `open_internet`."""
        try:
            send(self._internet, Reply())
            await_reply(self._internet, "The simulated internet", seconds)
        except (ApplianceError, OSError):
            return False
        return True

    def save(self, folder: Path, seconds: float) -> None:
        """Stop the guest and write its snapshot."""
        with self.files("save", seconds) as files:
            for name, saved in zip(SNAPSHOT_FILES, files, strict=True):
                with (folder / name).open("wb") as copy:
                    shutil.copyfileobj(saved, copy, 1 << 20)

    def close(self) -> None:
        """Discard the slot, and wait until the simulated internet has ended, so that its journal can be sealed."""
        self._control.close()
        with contextlib.suppress(OSError):
            self._internet.settimeout(self._order_seconds)
            while self._internet.recv(256):
                pass
        self._opened.close()
