"""The web role: threaded gunicorn, on a socket that the supervisor opened."""

import os
import socket
import ssl

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from blastcell.config._settings import Home, Settings

from ._app import create_app
from ._backend import PROCESSES, THREADS


class _OurLog(Logger):  # type: ignore[misc]
    def setup(self, cfg: object) -> None:
        self.error_log.propagate = True


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, home: Home, settings: Settings, options: dict[str, object]) -> None:
        self._home = home
        self._settings = settings
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return create_app(self._home, self._settings)


def serve_web(home: Home, settings: Settings, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
    options: dict[str, object] = {
        "bind": f"fd://{listener.fileno()}",
        "worker_class": "gthread",
        "workers": PROCESSES,
        "threads": THREADS,
        "graceful_timeout": 2,
        "worker_tmp_dir": "/var/tmp",
        "control_socket_disable": True,
        "limit_request_line": 8190,
        "umask": 0o002,
        "chdir": "/",  # The folder that we were started in is not in the narrowed root.
        "user": os.geteuid(),
        "group": os.getegid(),
        "logger_class": _OurLog,
    }
    if tls:
        # gunicorn turns TLS on when it is given a file. The real ones were read before root was given up.
        options |= {"certfile": os.devnull, "ssl_context": lambda config, default: tls}
    _Gunicorn(home, settings, options).run()
