"""A real clamd on loopback and on a socket. Its only signature is for a harmless marker."""

import contextlib
import socket
import subprocess
from typing import NamedTuple

from tests.appliance import wait_until
from tests.serving import free_port

MARKER = b"This line stands for a known virus."


class Clamd(NamedTuple):
    address: str
    socket: str
    process: subprocess.Popen

    def stop(self):
        self.process.kill()
        self.process.wait()


def _answers(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(folder):
    """Start it in a folder that every account may enter."""
    port = free_port()
    (folder / "marker.ndb").write_text(f"Test.Marker:0:*:{MARKER.hex()}\n")
    settings = f"TCPAddr 127.0.0.1\nTCPSocket {port}\nLocalSocket {folder}/clamd.ctl\nLocalSocketMode 666\n"
    (folder / "clamd.conf").write_text(f"{settings}DatabaseDirectory {folder}\nStreamMaxLength 20M\nForeground yes\n")
    with subprocess.Popen(["/usr/sbin/clamd", "-c", folder / "clamd.conf"], stdout=subprocess.DEVNULL) as daemon:
        try:
            wait_until(lambda: _answers(port))
            yield Clamd(f"127.0.0.1:{port}", f"{folder}/clamd.ctl", daemon)
        finally:
            daemon.kill()
