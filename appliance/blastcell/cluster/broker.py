"""The broker: a Redis server on the main host. It keeps nothing on disk, and each worker reaches only its own keys."""

import hashlib
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from redis import Redis

from blastcell.cluster.invitation import ANSWER_SECONDS, MOST_CONNECTIONS, NO_RETRY
from blastcell.cluster.link import CHUNK_BYTES
from blastcell.cluster.messages import account, own_name
from blastcell.config.settings import Home
from blastcell.config.userland import system_path
from blastcell.confinement import kernel
from blastcell.confinement.accounts import service_ids
from blastcell.confinement.certificates import ensure_certificate
from blastcell.confinement.jail import Share, enter_jail
from blastcell.confinement.spawner import throw_away_uid
from blastcell.model.errors import BadInputError

_SERVER = "/usr/bin/redis-server"
_OWN = Path("/broker")
_SOCKETS = Path("/sockets")
_SOCKET = "redis.sock"
_VALID_DAYS = 30 * 365  # Workers trust this one certificate, so a new one means inviting them all again.
_MEMORY_MIB = 2048
# No scripts, no listing of keys, and nothing that changes the server.
_COMMANDS = "@connection @transaction @string @list @hash @set @sortedset @stream -@dangerous"
_READ_BY_RQ = ("%R~rq:suspended", "%R~rq:rl-keys")  # Nothing writes them.
_KEY_COMMANDS = "del exists expire persist ttl info"


def broker_certificate(home: Home) -> Path:
    """Return the path of the broker's certificate, and create it if there is none. This needs root."""
    folder = home.path / "tls/broker"
    ensure_certificate(folder, (), days=_VALID_DAYS)
    return folder / "certificate.pem"


def prepare_broker(home: Home) -> None:
    """Create the broker's folders and password. This needs root, and handles secrets, so call it in a child."""
    if not system_path(_SERVER).exists():
        raise BadInputError("workers.listen needs Redis. Install the packages in scripts/packages.")
    broker_certificate(home)
    (home.broker / "sockets").mkdir(parents=True, exist_ok=True)
    os.chown(home.broker, 0, service_ids()[1])
    home.broker.chmod(0o750)
    (home.broker / "sockets").chmod(0o777)  # The broker has a new uid at each start.
    password = home.broker / "password"
    password.touch(0o600)
    password.write_text(secrets.token_urlsafe(32))
    os.chown(password, *service_ids())


def become_broker(home: Home, host: str, port: int) -> None:
    """Step down to an account of its own, which sees nothing of the host but its certificate and its socket."""
    certificate = broker_certificate(home)
    settings = f"""
        port 0
        tls-port {port}
        bind {host}
        tls-cert-file {_OWN}/certificate.pem
        tls-key-file {_OWN}/key.pem
        tls-auth-clients no
        tls-protocols TLSv1.3
        unixsocket {_SOCKETS}/{_SOCKET}
        unixsocketperm 666
        user default on #{password_digest((home.broker / "password").read_text())} ~* &* +@all
        save ""
        dir {_OWN}
        maxmemory {_MEMORY_MIB}mb
        maxmemory-clients 25%
        proto-max-bulk-len {2 * CHUNK_BYTES}
        client-query-buffer-limit {8 * CHUNK_BYTES}
        set-proc-title no
    """
    files = {path.name: path.read_bytes() for path in certificate.parent.glob("*.pem")}
    uid = throw_away_uid()
    enter_jail(uid, uid, [Share(home.broker / "sockets", _SOCKETS, writable=True)], {_OWN: 1})
    kernel.become(uid, uid)
    for name, content in (files | {"redis.conf": settings.encode()}).items():
        (_OWN / name).write_bytes(content)


def run_broker() -> NoReturn:
    """Replace this process with the Redis server. Call it after `become_broker`."""
    os.execve(_SERVER, [_SERVER, str(_OWN / "redis.conf")], {})


def own_broker(home: Home) -> Redis:
    """Connect the pipeline to the broker through a Unix socket, since that role has no network."""
    return Redis(
        unix_socket_path=str(home.broker / "sockets" / _SOCKET),
        password=(home.broker / "password").read_text(),
        socket_timeout=ANSWER_SECONDS,
        retry=NO_RETRY,
        max_connections=MOST_CONNECTIONS,
    )


def password_digest(password: str) -> str:
    """Hash a password as Redis stores it. Passwords are random, so a plain digest is enough."""
    return hashlib.sha256(password.encode()).hexdigest()


def _rules_for(worker: str, digest: str) -> list[str]:
    names = f"{own_name(worker, '')}*"
    commands = [one if one.startswith("-") else f"+{one}" for one in f"{_COMMANDS} {_KEY_COMMANDS}".split()]
    return ["reset", "on", f"#{digest}", f"~rq:*:{names}", f"~blastcell:*:{names}", *_READ_BY_RQ, *commands]


def admit_only(broker: Redis, digests: Mapping[str, str]) -> None:
    """Give the broker an account for each of these workers, by its password's digest, and cut off any other."""
    listed = [str(line).split() for line in broker.acl_list()]
    admitted = {words[1]: words for words in listed if words[1] != "default"}
    wanted = {account(worker): digest for worker, digest in digests.items()}
    for name, words in admitted.items():
        if f"#{wanted.get(name)}" not in words:
            broker.acl_deluser(name)
    for worker, digest in digests.items():
        if f"#{digest}" not in admitted.get(account(worker), ()):
            broker.execute_command("ACL", "SETUSER", account(worker), *_rules_for(worker, digest))
