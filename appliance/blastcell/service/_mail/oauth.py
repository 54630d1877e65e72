"""Access tokens for mail servers that want OAuth, as Microsoft 365 and Gmail do."""

import ssl
import time

import httpx2
import msgspec
from msgspec import Struct

from blastcell.config.feeds import OAuth
from blastcell.model.display import one_line

_SECONDS = 30
_RENEWED_BEFORE = 60  # seconds before it expires


class _Answer(Struct):
    access_token: str = ""
    expires_in: float = 0
    refresh_token: str = ""
    error: str = ""
    error_description: str = ""


class AccessToken:
    """A token that is fetched when it is first needed, and again when it is about to expire."""

    def __init__(self, settings: OAuth) -> None:
        self._settings = settings
        self._refresh_token = settings.refresh_token
        self._token = ""
        self._good_until = 0.0

    def _request(self, context: ssl.SSLContext) -> _Answer:
        settings = self._settings
        fields = {
            "grant_type": "refresh_token" if self._refresh_token else "client_credentials",
            "refresh_token": self._refresh_token,
            "client_id": settings.client_id,
            "client_secret": settings.client_secret,
            "scope": settings.scope,
        }
        given = {name: value for name, value in fields.items() if value}
        try:
            answer = httpx2.post(settings.token_url, data=given, verify=context, trust_env=False, timeout=_SECONDS)
            return msgspec.json.decode(answer.content, type=_Answer, strict=False)
        except (httpx2.HTTPError, httpx2.InvalidURL, msgspec.DecodeError) as error:
            raise OSError(f"No token came from oauth.token_url: {error}") from error

    def get(self, context: ssl.SSLContext) -> str:
        """Return a valid token. Raise OSError, with the provider's reason, if there is none."""
        if time.monotonic() >= self._good_until:
            answer = self._request(context)
            if not answer.access_token:
                raise OSError(
                    f"oauth.token_url gave no token: {one_line(answer.error_description or answer.error, 200)}"
                )
            self._token = answer.access_token
            self._refresh_token = answer.refresh_token or self._refresh_token
            self._good_until = time.monotonic() + answer.expires_in - _RENEWED_BEFORE
        return self._token

    def forget(self) -> None:
        """Drop a token that the mail server has refused."""
        self._good_until = 0
