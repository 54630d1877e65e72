"""SpamAssassin's daemon on loopback, with only its local rules."""

import contextlib
import shutil
import subprocess

from tests.appliance import wait_until
from tests.serving import free_port

INSTALL = "apt-get install --no-install-recommends spamd spamc"


def is_installed():
    return all(map(shutil.which, ("spamd", "spamc")))


@contextlib.contextmanager
def running():
    """Yield a function that tells whether a mail is spam."""
    port = free_port()
    client = ["spamc", "--dest=127.0.0.1", f"--port={port}", "--connect-retries=1", "--max-size=50000000"]
    options = ["--local", "--nouser-config", "--username=nobody", "--max-children=1", "--syslog=null"]

    def is_spam(data):
        done = subprocess.run([*client, "--check", "--no-safe-fallback"], input=data, capture_output=True)
        assert done.returncode in (0, 1), done.stderr
        return done.returncode == 1

    with subprocess.Popen(["spamd", f"--listen=127.0.0.1:{port}", *options], stderr=subprocess.DEVNULL) as daemon:
        try:
            wait_until(lambda: subprocess.run([*client, "-K"], capture_output=True).returncode == 0, pause=0.5)
            yield is_spam
        finally:
            daemon.terminate()
