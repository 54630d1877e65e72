"""The service's first process. It keeps root only to start each role again when one dies."""

import contextlib
import os
import re
import select
import signal
import socket
import ssl
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.config._apart import apart, read_answer, unread_answer
from blastcell.config._feeds import Feed
from blastcell.config._log import log, start_logging, warn
from blastcell.config._settings import LISTEN_PATTERN, Home, NotifySettings, ServiceSettings, Settings
from blastcell.config._sign_in import AccessSettings
from blastcell.confinement import _kernel as kernel
from blastcell.confinement._home import prepare_home
from blastcell.confinement._messages import pair
from blastcell.confinement._roles import as_service, become_feeder, become_notifier, become_relay, become_web
from blastcell.confinement._spawner import Spawner
from blastcell.evidence._locks import locked
from blastcell.guest._cache import Progress
from blastcell.model._errors import ApplianceError, BadInputError, DamagedDatabaseError
from blastcell.network._relay import serve_relay
from blastcell.service._notifier import receivers, serve_notices
from blastcell.service._pipeline import start_pipeline
from blastcell.service._pool import Pool
from blastcell.service.feeds._feeder import serve_feeds, watched_folders
from blastcell.slot._guests import Guest, built_profiles, prepare_guest
from blastcell.store._damage import is_marked_damaged
from blastcell.store._notices import Notices
from blastcell.store._store import Store

ServeWeb = Callable[[Home, Settings, socket.socket, ssl.SSLContext | None], None]
_WEB_PROCESSES = 2
_QUICK_DEATH_SECONDS = 10
_MOST_QUICK_DEATHS = 8
_STOP_SECONDS = 60  # Sessions are saved first.


def _bind(listen: str) -> socket.socket:
    match = re.match(LISTEN_PATTERN, listen)
    if not match or int(match[2]) > 65535:
        raise BadInputError(f"Cannot listen on {listen}: give HOST:PORT, such as 127.0.0.1:8090 or [::]:8090.")
    host = match[1].strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, int(match[2])), family=family, backlog=1024, dualstack_ipv6=host == "::")
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "that name is not known"
        raise BadInputError(f"Cannot listen on {listen}: {reason}. Change --listen or service.listen.") from error


def _tls(home: Home, service: ServiceSettings) -> ssl.SSLContext | None:
    """Read as root, so that the key's file can stay closed to the web account, but only in a child."""
    if not (service.tls_certificate or service.tls_key):
        return None
    for key in ("tls_certificate", "tls_key"):
        if not (home.path / getattr(service, key)).is_file():
            raise BadInputError(f"service.{key} must name a PEM file, and {getattr(service, key)!r} is not one.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(home.path / service.tls_certificate, home.path / service.tls_key, password="")
    except ssl.SSLError as error:
        problem = f"must be a PEM certificate and its unencrypted key ({error.reason or 'unreadable'})"
        raise BadInputError(f"service.tls_certificate and service.tls_key {problem}.") from error
    return context


class _Role:
    def __init__(self, name: str, start: Callable[[], int]) -> None:
        self.name = name
        self._start = start
        self._quick_deaths = 0
        self.start()

    def start(self) -> None:
        self._began = time.monotonic()
        self.pid = self._start()
        self.pidfd = os.pidfd_open(self.pid)

    def restart(self) -> None:
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        self._quick_deaths = self._quick_deaths + 1 if time.monotonic() - self._began < _QUICK_DEATH_SECONDS else 0
        if self._quick_deaths >= _MOST_QUICK_DEATHS:
            raise ApplianceError(f"The {self.name} role keeps failing. The log above says why.")
        warn("role died", role=self.name, status=status)
        time.sleep(0.25 * self._quick_deaths)
        old = self.pidfd
        self.start()
        os.close(old)

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self.pidfd, number)


def _detach(name: str, *keep: int) -> None:
    kernel.close_all_but(*keep)
    kernel.set_name(name)
    os.setsid()  # Ctrl-C goes to the supervisor alone, which stops the roles in good order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))


def _tie_to(supervisor: int) -> None:
    kernel.die_with_parent()
    if select.select([supervisor], [], [], 0)[0]:
        sys.exit(1)


def _run_pipeline(home: Home, settings: Settings, relay: socket.socket, supervisor: int) -> None:
    _detach("bc-pipeline", supervisor, relay.fileno())
    try:
        _tie_to(supervisor)
        profiles = built_profiles(home, settings)
        with start_pipeline(
            home, settings, profiles, lambda step: log("guest", step=step), lasting=True, relay=relay
        ) as pipeline:
            _tie_to(supervisor)  # again: a change of account undoes it
            # A pipeline that was killed a moment ago must be gone before its running analyses are taken over.
            with locked(home.sockets):
                Pool(pipeline, home, settings).serve()
    except (ApplianceError, BadInputError, OSError) as error:
        warn("pipeline failed", error=str(error))
        if is_marked_damaged(home.store):
            time.sleep(_QUICK_DEATH_SECONDS)  # The service stays up, so that the web role can say what is wrong.
        sys.exit(1)


def _run_web(
    serve: ServeWeb, home: Home, settings: Settings, access_file: BinaryIO, listener: socket.socket, supervisor: int
) -> None:
    access = read_answer(access_file, AccessSettings)
    _detach("bc-web", supervisor, listener.fileno())
    tls = _tls(home, settings.service)
    become_web(home, has_directory=bool(access.ldap or access.oidc))
    _tie_to(supervisor)
    serve(home, replace(settings, access=access), listener, tls)


def _run_relay(settings: Settings, pipeline: socket.socket, own_port: int, supervisor: int) -> None:
    _detach("bc-relay", supervisor, pipeline.fileno())
    become_relay()
    _tie_to(supervisor)
    serve_relay(pipeline, settings.relayed(), own_port)


def _run_notifier(home: Home, settings: Settings, notify_file: BinaryIO, supervisor: int) -> None:
    notify = read_answer(notify_file, NotifySettings)
    _detach("bc-notifier", supervisor)
    become_notifier(home, settings)
    _tie_to(supervisor)
    with contextlib.suppress(DamagedDatabaseError):
        serve_notices(Store(home), notify)
    time.sleep(_QUICK_DEATH_SECONDS if is_marked_damaged(home.store) else 0)


def _run_feeder(home: Home, settings: Settings, feeds_file: BinaryIO, watched: list[Path], supervisor: int) -> None:
    feeds = read_answer(feeds_file, dict[str, Feed])
    _detach("bc-feeder", supervisor)
    become_feeder(home, [path for path in watched if path.is_dir()])
    _tie_to(supervisor)
    with contextlib.suppress(DamagedDatabaseError):
        serve_feeds(Store(home), settings, feeds)
    time.sleep(_QUICK_DEATH_SECONDS)  # Whatever failed, the other roles go on.


def run_service(
    home: Home, settings: Settings, serve_web: ServeWeb, welcome: Callable[[str, Guest], None], progress: Progress
) -> None:
    """`welcome` gets the service's address. It runs once, as the service account, before anything is served."""
    prepare_home(home)
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(locked(home.path, wait=False))
        except BlockingIOError:
            raise BadInputError(f"Another Blastcell is already serving {home.path}.") from None
        has_tls = apart(lambda: _tls(home, settings.service) is not None, bool)
        notify_file = held.enter_context(unread_answer(home.load_notify_settings))
        told = apart(lambda: list(receivers(read_answer(notify_file, NotifySettings))), list[str])
        access_file = held.enter_context(unread_answer(home.load_access_settings))
        feeds_file = held.enter_context(unread_answer(home.load_feeds))
        watched = watched_folders(home, settings.feeds)
        listener = held.enter_context(_bind(settings.service.listen))
        with contextlib.closing(Spawner(home, settings)) as spawner:
            guest = prepare_guest(spawner, home, settings, settings.guest.profile, progress)
        host = settings.service.listen.rpartition(":")[0]
        address = f"http{'s' if has_tls else ''}://{host}:{listener.getsockname()[1]}"
        as_service(home, partial(welcome, address, guest))
        as_service(home, lambda: Notices(Store(home).db).set_receivers(told))
        start_logging()
        own = os.pidfd_open(os.getpid())
        web = partial(_run_web, serve_web, home, settings, access_file, listener, own)
        to_relay, from_pipeline = map(held.enter_context, pair())
        pipeline = partial(_run_pipeline, home, settings, to_relay, own)
        roles = [_Role("pipeline", partial(kernel.fork, pipeline))]
        roles += [_Role("web", partial(kernel.fork_tree, web)) for _ in range(_WEB_PROCESSES)]
        if settings.relayed():
            relay = partial(_run_relay, settings, from_pipeline, listener.getsockname()[1], own)
            roles.append(_Role("relay", partial(kernel.fork, relay)))
        if told:
            notifier = partial(_run_notifier, home, settings, notify_file, own)
            roles.append(_Role("notifier", partial(kernel.fork, notifier)))
        if settings.feeds:
            feeder = partial(_run_feeder, home, settings, feeds_file, watched, own)
            roles.append(_Role("feeder", partial(kernel.fork, feeder)))
        _supervise(roles, settings.service.drain_seconds + settings.limits.scaled(_STOP_SECONDS))


def _supervise(roles: list[_Role], stop_seconds: float) -> None:
    try:
        while True:
            dead = select.select([role.pidfd for role in roles], [], [])[0]
            for role in roles:
                if role.pidfd in dead:
                    role.restart()
    except KeyboardInterrupt:
        log("stopping")
    finally:
        deadline = time.monotonic() + stop_seconds
        for role in roles:
            role.signal(signal.SIGTERM)
        for role in roles:
            select.select([role.pidfd], [], [], max(0, deadline - time.monotonic()))
            role.signal(signal.SIGKILL)
