"""SMTP by aiosmtpd and FTP by aioftp. The guest's connection is relayed to them, which keeps TLS in one place."""

import asyncio
import contextlib
import re
import socket
from functools import partial
from typing import Any

import aioftp
from aiosmtpd.smtp import SMTP, AuthResult

from blastcell.evidence.journal import Ends
from blastcell.model.machine import FTP_DATA_PORTS
from blastcell.network.internet._peer import Peer
from blastcell.network.internet.world import World

_FTP_PORT = 2021
_STARTS_TLS = re.compile(rb"(STARTTLS|AUTH (TLS|SSL))\r?\n", re.IGNORECASE)
_PROTECTS_DATA = re.compile(rb"(PBSZ \d+|PROT [CP])\r?\n", re.IGNORECASE)


class _AnyLine(SMTP):
    """An SMTP server that accepts very long lines, since samples send a whole file as one."""

    line_length_limit = 32 << 20
    command_size_limit = 1 << 16


class _Mailbox:
    """An SMTP handler that stores nothing, since the capture already has the mail."""

    async def handle_EHLO(self, server: SMTP, session: Any, envelope: Any, host: str, lines: list[str]) -> list[str]:
        session.host_name = host
        return [*lines[:-1], "250-STARTTLS", lines[-1]]


class _AnyPassword(aioftp.MemoryUserManager):
    async def get_user(self, login: str) -> Any:
        _, user, _ = await super().get_user(login)
        return self.GetUserResponse.PASSWORD_REQUIRED, user, "password required"

    async def authenticate(self, user: aioftp.User, password: str) -> bool:
        return True


class _AnyFile(aioftp.Server):
    """An FTP server on which every requested folder or file exists."""

    def __init__(self, world: World, ends: dict[int, Ends]) -> None:
        users = _AnyPassword([aioftp.User()])
        in_memory: Any = aioftp.MemoryPathIO
        super().__init__(users, path_io_factory=in_memory, data_ports=FTP_DATA_PORTS, encoding="latin-1")
        self._world = world
        self._ends = ends
        for verb in {"cwd", "retr", "size", "stor", "appe"} & self.commands_mapping.keys():
            self.commands_mapping[verb] = partial(self._make_first, verb, self.commands_mapping[verb])

    async def _make_first(self, verb: str, command: Any, connection: aioftp.Connection, rest: str) -> Any:
        if connection.future.logged.done():
            real, shown = self.get_paths(connection, rest)
            await connection.path_io.mkdir(real if verb == "cwd" else real.parent, parents=True, exist_ok=True)
            if verb in ("retr", "size"):
                ends = self._ends[connection.client_port]
                content = self._world.download(f"ftp://{self._world.host(ends, 21)}{shown}", ends, noted=verb == "retr")
                async with connection.path_io.open(real, "wb") as file:
                    await file.write(content.data)
        return await command(connection, rest)


async def _to_guest(peer: Peer, reader: asyncio.StreamReader) -> None:
    while data := await reader.read(1 << 16):
        await peer.write(data)


async def _from_guest(peer: Peer, writer: asyncio.StreamWriter, data: bytes) -> None:
    while data := data or await peer.read():
        if _STARTS_TLS.fullmatch(data) and not peer.is_encrypted:
            await peer.write(b"220 Go ahead\r\n" if data[0] in b"Ss" else b"234 Go ahead\r\n")
            peer.start_tls()
        elif _PROTECTS_DATA.fullmatch(data):
            await peer.write(b"534 Data goes in clear\r\n" if b" P" in data.upper() else b"200 OK\r\n")
        else:
            writer.write(data)
            await writer.drain()
        data = b""
    writer.write_eof()


async def splice(peer: Peer, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, first: bytes = b"") -> None:
    """Copy data both ways between the guest and a local server, until the server closes."""
    with contextlib.closing(writer):
        async with asyncio.TaskGroup() as tasks:
            upwards = tasks.create_task(_from_guest(peer, writer, first))
            await _to_guest(peer, reader)
            upwards.cancel()


class MailAndFtp:
    def __init__(self, world: World) -> None:
        self._ends: dict[int, Ends] = {}  # by the relay's own port
        self._ftp = _AnyFile(world, self._ends)
        self._ftp_started: asyncio.Task[None] | None = None

    async def serve_mail(self, peer: Peer, first: bytes) -> None:
        options: dict[str, Any] = {"hostname": "mail", "ident": "ESMTP", "enable_SMTPUTF8": True}
        session = _AnyLine(
            _Mailbox(), auth_require_tls=False, authenticator=lambda *_: AuthResult(success=True), **options
        )
        ours, theirs = socket.socketpair()
        await asyncio.get_running_loop().connect_accepted_socket(lambda: session, theirs)
        await self._relay(peer, first, *await asyncio.open_connection(sock=ours))

    async def serve_ftp(self, peer: Peer, first: bytes) -> None:
        """Relay to aioftp at the address that the guest called, so that its answers to PASV name that address."""
        self._ftp_started = self._ftp_started or asyncio.create_task(self._ftp.start(None, _FTP_PORT))
        await self._ftp_started
        reader, writer = await asyncio.open_connection(peer.ends.address, _FTP_PORT)
        self._ends[writer.get_extra_info("sockname")[1]] = peer.ends
        await self._relay(peer, first, reader, writer)

    @staticmethod
    async def _relay(peer: Peer, first: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readline()  # The guest was greeted before it was known which protocol it speaks.
        await splice(peer, reader, writer, first)
