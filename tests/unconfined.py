"""The real children, forked but not confined, so that what follows capture can be tested without root.

They are given only evidence that we recorded. tests/confinement/ and every test on a guest have the real spawner.
"""

import importlib
import os
import tempfile
from pathlib import Path

from blastcell.config.settings import Home, Settings
from blastcell.confinement import confined, kernel
from blastcell.confinement.jobs import Jails
from blastcell.confinement.messages import Reply, pair, send
from blastcell.confinement.spawner import CHILD_MODULES


class PlainSpawner:
    def __init__(self, settings=None):
        self.settings = settings or Settings()
        self.pids = []

    def spawn(self, request):
        module = importlib.import_module(CHILD_MODULES[request.kind])
        if request.kind == "facts":  # As its fork server does, since each child would otherwise load the model.
            module.warm_up(self.settings)
        ours, theirs = pair()
        if pid := os.fork():
            theirs.close()
            self.pids.append(pid)
            return ours
        try:
            kernel.close_all_but(theirs.fileno())
            confined.confine = lambda *_: None
            module.SCRATCH = Path(tempfile.gettempdir())
            module.main(theirs, request, os.getuid(), Home(Path(), Path()), self.settings)
        except Exception as error:  # noqa: BLE001 - as the real spawner does
            send(theirs, Reply(repr(error)))
        finally:
            os._exit(0)

    def has_died(self):
        return False

    def jails(self):
        return Jails(self, 60)

    def close(self):
        for pid in self.pids:
            os.kill(pid, 9)
            os.waitpid(pid, 0)
