"""What a worker needs to reach the broker. The main host prints it, and the worker keeps it."""

import ssl
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from redis import AuthenticationError, ConnectionPool, Redis, RedisError, SSLConnection
from redis.backoff import NoBackoff
from redis.retry import Retry

from blastcell.cluster.messages import account
from blastcell.config.settings import Home
from blastcell.config.text import decode_text
from blastcell.model.api import WorkerName
from blastcell.model.errors import ApplianceError, BadInputError

_CONNECT_SECONDS = 5
ANSWER_SECONDS = 30
# A command that is sent again could put a chunk in twice. The job is begun again instead.
NO_RETRY = Retry(NoBackoff(), 0)
MOST_CONNECTIONS = 4096  # Each job that is under way waits on one.


class _PinnedConnection(SSLConnection):
    """A connection that accepts only the broker's certificate.

    The library would also trust the system's authorities.
    """

    def _connect(self) -> ssl.SSLSocket:
        stream: ssl.SSLSocket = super()._connect()  # type: ignore[no-untyped-call]
        if stream.getpeercert(binary_form=True) != ssl.PEM_cert_to_DER_cert(self.ca_data):
            stream.close()
            raise ConnectionError("certificate verify failed: it is not the one in the invitation")
        return stream


class Invitation(Struct, frozen=True, forbid_unknown_fields=True):
    """A worker's credentials. `certificate` is the broker's own, and the only one that the worker trusts."""

    name: WorkerName
    host: str
    port: Annotated[int, Meta(ge=1, le=65535)]
    password: str
    certificate: str

    def connect(self) -> Redis:
        """Return a client for the broker, which connects when it is first used."""
        pool = ConnectionPool(
            _PinnedConnection,
            MOST_CONNECTIONS,
            host=self.host,
            port=self.port,
            username=account(self.name),
            password=self.password,
            ssl_ca_data=self.certificate,
            ssl_check_hostname=False,
            socket_connect_timeout=_CONNECT_SECONDS,
            socket_timeout=ANSWER_SECONDS,
            retry=NO_RETRY,
        )
        return Redis.from_pool(pool)

    def try_out(self) -> None:
        """Log in to the broker once, and raise an error that names the cause if that fails."""
        try:
            with self.connect() as broker:
                broker.ping()
        except AuthenticationError as error:
            advice = "Make a new invitation there with blastcell worker add."
            raise BadInputError(f"The main host does not know {self.name} by this password. {advice}") from error
        except (RedisError, OSError) as error:
            advice = "Is the main host serving, with workers.listen set?"
            raise ApplianceError(f"Could not reach {self.host}, port {self.port}: {error} {advice}") from error


def read_invitation(path: Path) -> Invitation:
    """Load an invitation. Raise BadInputError if the file is not one."""
    try:
        return msgspec.json.decode(decode_text(path.read_bytes()), type=Invitation)
    except msgspec.DecodeError as error:
        raise BadInputError(f"{path} is not an invitation from blastcell worker add: {error}.") from error


def keep_invitation(home: Home, invitation: Invitation) -> None:
    """Store the invitation, which makes this data folder a worker's."""
    partial = home.invitation.with_suffix(".partial")
    partial.touch(0o600)
    partial.write_bytes(msgspec.json.encode(invitation))
    partial.rename(home.invitation)
