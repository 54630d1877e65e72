"""The service's first process. It keeps root only to start each role again when one dies."""

import contextlib
import os
import re
import socket
import ssl
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from blastcell.cluster.broker import become_broker, prepare_broker, run_broker
from blastcell.cluster.invitation import read_invitation
from blastcell.config.feeds import Feed
from blastcell.config.settings import LISTEN_PATTERN, Home, NotifySettings, ServiceSettings, Settings
from blastcell.config.sign_in import AccessSettings
from blastcell.confinement import kernel
from blastcell.confinement.cgroups import favour_roles
from blastcell.confinement.home import prepare_home
from blastcell.confinement.messages import pair
from blastcell.confinement.roles import (
    as_service,
    become_feeder,
    become_notifier,
    become_relay,
    become_web,
    become_worker,
)
from blastcell.confinement.spawner import Spawner
from blastcell.evidence.locks import locked
from blastcell.guest.cache import Progress
from blastcell.model.errors import ApplianceError, BadInputError, DamagedDatabaseError
from blastcell.network.mirror_logins import MirrorLogins
from blastcell.network.relay import serve_relay
from blastcell.process.isolated_call import call_in_child, read_answer, unread_answer
from blastcell.process.log import log, start_logging, warn
from blastcell.service._feeds.feeder import serve_feeds, watched_folders
from blastcell.service._pool import Pool
from blastcell.service._roles import QUICK_DEATH_SECONDS, Role, detach, supervise, tie_to
from blastcell.service._workers.worker_role import WorkerRole
from blastcell.service.host_runtime import start_runtime
from blastcell.service.notifier import receivers, serve_notices
from blastcell.service.pipeline import start_pipeline
from blastcell.slot.authority import own_authority
from blastcell.slot.guests import Guest, built_profiles, prepare_guest
from blastcell.store.damage import is_marked_damaged
from blastcell.store.notices import Notices
from blastcell.store.store import Store

ServeWeb = Callable[[Home, Settings, socket.socket, ssl.SSLContext | None], None]
_WEB_PROCESSES = 2
_STOP_SECONDS = 60  # Sessions are saved first.


def _bind(listen: str, setting: str = "--listen or service.listen") -> socket.socket:
    match = re.match(LISTEN_PATTERN, listen)
    if not match or int(match[2]) > 65535:
        raise BadInputError(f"Cannot listen on {listen}: give HOST:PORT, such as 127.0.0.1:8090 or [::]:8090.")
    host = match[1].strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, int(match[2])), family=family, backlog=1024, dualstack_ipv6=host == "::")
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "that name is not known"
        raise BadInputError(f"Cannot listen on {listen}: {reason}. Change {setting}.") from error


def _tls(home: Home, service: ServiceSettings) -> ssl.SSLContext | None:
    """Load the TLS certificate and key. Call it as root in a child, so that the key stays out of other roles."""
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


def _run_pipeline(home: Home, settings: Settings, relay: socket.socket, supervisor: int) -> None:
    detach("bc-pipeline", supervisor, relay.fileno())
    try:
        tie_to(supervisor)
        profiles = built_profiles(home, settings)
        with start_pipeline(
            home, settings, profiles, lambda step: log("guest", step=step), lasting=True, relay=relay
        ) as pipeline:
            tie_to(supervisor)  # again: a change of account undoes it
            # A pipeline that was killed a moment ago must be gone before its running analyses are taken over.
            with locked(home.sockets):
                Pool(pipeline, home, settings).serve()
    except (ApplianceError, BadInputError, OSError) as error:
        warn("pipeline failed", error=str(error))
        if is_marked_damaged(home.store):
            time.sleep(QUICK_DEATH_SECONDS)  # The service stays up, so that the web role can say what is wrong.
        sys.exit(1)


def _run_web(
    serve: ServeWeb, home: Home, settings: Settings, access_file: BinaryIO, listener: socket.socket, supervisor: int
) -> None:
    access = read_answer(access_file, AccessSettings)
    detach("bc-web", supervisor, listener.fileno())
    tls = _tls(home, settings.service)
    become_web(home, has_directory=bool(access.ldap or access.oidc))
    tie_to(supervisor)
    serve(home, replace(settings, access=access), listener, tls)


def _mirror_logins(home: Home) -> MirrorLogins | None:
    mirrors = home.load_mirrors()
    if not mirrors.logins():
        return None
    as_service(home, lambda: own_authority(home))  # If it is new, it must be the service's file.
    return MirrorLogins(mirrors.logins(), own_authority(home), mirrors.authority)


def _run_relay(
    settings: Settings, logins_file: BinaryIO, pipeline: socket.socket, own_port: int, supervisor: int
) -> None:
    logins: MirrorLogins | None = read_answer(logins_file, MirrorLogins | None)  # type: ignore[arg-type]
    detach("bc-relay", supervisor, pipeline.fileno())
    become_relay()
    tie_to(supervisor)
    serve_relay(pipeline, settings.relayed(), own_port, logins)


def _run_notifier(home: Home, settings: Settings, notify_file: BinaryIO, supervisor: int) -> None:
    notify = read_answer(notify_file, NotifySettings)
    detach("bc-notifier", supervisor)
    become_notifier(home, settings)
    tie_to(supervisor)
    with contextlib.suppress(DamagedDatabaseError):
        serve_notices(Store(home), notify)
    time.sleep(QUICK_DEATH_SECONDS if is_marked_damaged(home.store) else 0)


def _run_feeder(home: Home, settings: Settings, feeds_file: BinaryIO, watched: list[Path], supervisor: int) -> None:
    feeds = read_answer(feeds_file, dict[str, Feed])
    detach("bc-feeder", supervisor)
    become_feeder(home, [path for path in watched if path.is_dir()])
    tie_to(supervisor)
    with contextlib.suppress(DamagedDatabaseError):
        serve_feeds(Store(home), settings, feeds)
    time.sleep(QUICK_DEATH_SECONDS)  # Whatever failed, the other roles go on.


def _run_broker(home: Home, address: tuple[str, int], supervisor: int) -> None:
    detach("bc-broker", supervisor)
    become_broker(home, *address)
    tie_to(supervisor)
    run_broker()


def _broker_address(home: Home, listen: str) -> tuple[str, int]:
    """Prepare the broker and test its port, since Redis could report a failure to bind only in its own log."""
    call_in_child(partial(prepare_broker, home), type(None))
    with _bind(listen, "workers.listen") as tried:
        return tried.getsockname()[:2]  # type: ignore[no-any-return]


def _run_as_a_worker(home: Home, settings: Settings, supervisor: int) -> None:
    detach("bc-pipeline", supervisor)
    try:
        tie_to(supervisor)
        profiles = built_profiles(home, settings)
        with start_runtime(home, settings, profiles, lambda step: log("guest", step=step), lasting=True) as runtime:
            invitation = read_invitation(home.invitation)  # Only now, so that no slot or parser has a copy.
            become_worker(home)
            tie_to(supervisor)
            with locked(home.sockets):
                WorkerRole(home, settings, runtime, invitation).serve()
    except (ApplianceError, BadInputError, OSError) as error:
        warn("pipeline failed", error=str(error))
        sys.exit(1)


@contextlib.contextmanager
def _serving_alone(home: Home) -> Iterator[None]:
    prepare_home(home)
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(locked(home.path, wait=False))
        except BlockingIOError:
            raise BadInputError(f"Another Blastcell is already serving {home.path}.") from None
        yield


def run_worker(home: Home, settings: Settings) -> None:
    """Serve as a worker of the main host that the data folder's invitation names. It opens no port."""
    with _serving_alone(home):
        start_logging()
        favour_roles()
        pipeline = partial(_run_as_a_worker, home, settings, os.pidfd_open(os.getpid()))
        supervise([Role("pipeline", partial(kernel.fork, pipeline))], _stop_seconds(settings))


def _stop_seconds(settings: Settings) -> float:
    return settings.service.drain_seconds + settings.limits.scaled(_STOP_SECONDS)


def run_service(
    home: Home,
    settings: Settings,
    load_web: Callable[[], ServeWeb],
    welcome: Callable[[str, Guest], None],
    progress: Progress,
) -> None:
    """Run the service. `welcome` is called once with its address, as the service account, before it serves."""
    with _serving_alone(home), contextlib.ExitStack() as held:
        has_tls = call_in_child(lambda: _tls(home, settings.service) is not None, bool)
        notify_file = held.enter_context(unread_answer(home.load_notify_settings))
        told = call_in_child(lambda: list(receivers(read_answer(notify_file, NotifySettings))), list[str])
        access_file = held.enter_context(unread_answer(home.load_access_settings))
        feeds_file = held.enter_context(unread_answer(home.load_feeds))
        logins_file = held.enter_context(unread_answer(partial(_mirror_logins, home)))
        watched = watched_folders(home, settings.feeds)
        listener = held.enter_context(_bind(settings.service.listen))
        broker_at = _broker_address(home, settings.workers.listen) if settings.workers.listen else None
        with contextlib.closing(Spawner(home, settings)) as spawner:
            guest = prepare_guest(spawner, home, settings, settings.guest.profile, progress)
        host = settings.service.listen.rpartition(":")[0]
        address = f"http{'s' if has_tls else ''}://{host}:{listener.getsockname()[1]}"
        as_service(home, partial(welcome, address, guest))
        as_service(home, lambda: Notices(Store(home).db).set_receivers(told))
        start_logging()
        favour_roles()
        own = os.pidfd_open(os.getpid())
        to_relay, from_pipeline = map(held.enter_context, pair())
        pipeline = partial(_run_pipeline, home, settings, to_relay, own)
        roles = [Role("pipeline", partial(kernel.fork, pipeline))]
        # Only now: every slot and parser is a fork of the pipeline's, and a fork costs more the more is loaded.
        web = partial(_run_web, load_web(), home, settings, access_file, listener, own)
        roles += [Role("web", partial(kernel.fork_tree, web)) for _ in range(_WEB_PROCESSES)]
        if broker_at:
            roles.append(Role("broker", partial(kernel.fork, partial(_run_broker, home, broker_at, own))))
        if settings.relayed():
            relay = partial(_run_relay, settings, logins_file, from_pipeline, listener.getsockname()[1], own)
            roles.append(Role("relay", partial(kernel.fork, relay)))
        if told:
            notifier = partial(_run_notifier, home, settings, notify_file, own)
            roles.append(Role("notifier", partial(kernel.fork, notifier)))
        if settings.feeds:
            feeder = partial(_run_feeder, home, settings, feeds_file, watched, own)
            roles.append(Role("feeder", partial(kernel.fork, feeder)))
        supervise(roles, _stop_seconds(settings))
