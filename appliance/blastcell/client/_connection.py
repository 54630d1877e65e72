"""Requests to an appliance: its errors, and trying again when that is safe."""

import contextlib
import os
import ssl
import time
from collections.abc import Iterator
from typing import Any, TypeVar

import httpx2
import msgspec

from blastcell.model.api import Error

T = TypeVar("T")
StrPath = str | os.PathLike[str]


class ClientError(Exception):
    """A failed request. `code` is the API's error code.

    With `status` 0, it is `unreachable`, `bad_setting`, `failed`, `cancelled` or `timeout`.
    """

    def __init__(self, code: str, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


def _error(response: httpx2.Response) -> ClientError:
    try:
        problem = msgspec.json.decode(response.read(), type=Error).error
    except (msgspec.DecodeError, UnicodeError):
        message = f"{response.url} answered {response.status_code}, and not as Blastcell would. Check the address."
        return ClientError("unexpected", message, response.status_code)
    return ClientError(problem.code, problem.message, response.status_code)


class Transport:
    def __init__(self, url: str, token: str, ca_file: StrPath | None, patience: float) -> None:
        self._url = url
        self._patience = patience
        self._was_reached = False
        token = token.strip()
        if not url.startswith(("http://", "https://")):
            raise ClientError("bad_setting", f"The appliance's address must begin with http:// or https://: {url}")
        if not (token and token.isascii() and token.isprintable()):
            raise ClientError(
                "bad_setting", "That is not a token. An admin can make one with: blastcell token create NAME"
            )
        try:
            self._http = httpx2.Client(
                base_url=f"{url.rstrip('/').removesuffix('/api/v1')}/api/v1",
                headers={"Authorization": f"Bearer {token}"},
                verify=ssl.create_default_context(cafile=ca_file) if url.startswith("https") else False,
                timeout=httpx2.Timeout(120, connect=10),
                trust_env=False,  # A proxy in the environment must not be sent samples and tokens.
            )
        except (OSError, httpx2.InvalidURL) as error:
            raise ClientError("bad_setting", f"Cannot use {ca_file or url}: {error}") from error

    def close(self) -> None:
        self._http.close()

    @contextlib.contextmanager
    def open(self, method: str, path: str, *, repeatable: bool = True, **options: Any) -> Iterator[httpx2.Response]:
        """Send a request. Wait out a full queue, and also a restart if the appliance has answered before."""
        options["params"] = {name: value for name, value in options.get("params", {}).items() if value is not None}
        deadline = time.monotonic() + self._patience
        while True:
            try:
                response = self._http.send(self._http.build_request(method, path, **options), stream=True)
            except httpx2.TransportError as error:
                if not (repeatable and self._was_reached and time.monotonic() < deadline):
                    raise self._unreachable(error) from error
                time.sleep(0.5)
                continue
            self._was_reached = True
            with contextlib.closing(response):
                wait = response.headers.get("Retry-After", "")
                if response.status_code != 429 or not wait.isdecimal() or time.monotonic() + int(wait) > deadline:
                    try:
                        if not response.is_success:
                            raise _error(response)
                        yield response
                    except httpx2.TransportError as error:
                        raise self._unreachable(error) from error
                    return
            time.sleep(int(wait))

    def _unreachable(self, error: Exception) -> ClientError:
        return ClientError("unreachable", f"Cannot reach {self._url}: {error or type(error).__name__}")

    def json(self, shape: type[T], method: str, path: str, **options: Any) -> T:
        with self.open(method, path, **options) as response:
            try:
                return msgspec.json.decode(response.read() or b"null", type=shape)
            except (msgspec.DecodeError, UnicodeError) as error:
                raise ClientError("unexpected", f"{response.url} did not answer as Blastcell would: {error}") from error

    def save(self, path: str, to: StrPath, **options: Any) -> None:
        with self.open("GET", path, **options) as response, open(to, "wb") as file:
            file.writelines(response.iter_bytes())
