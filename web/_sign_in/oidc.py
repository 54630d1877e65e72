"""OpenID Connect: the code flow with PKCE. Authlib checks the issuer, state and nonce, and the token itself."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import FlaskIntegration, FlaskOAuth2App
from authlib.integrations.httpx_client import OAuth2Client
from flask import Response
from joserfc import jws
from joserfc.errors import JoseError

from blastcell.config.sign_in import OidcSettings
from blastcell.config.table import trusting
from blastcell.model.display import one_line
from blastcell.model.errors import ApplianceError, NotAllowedError
from blastcell.process.log import warn
from blastcell.store.access.directory_accounts import Person

_SECONDS = 10


def _allowed_hosts(settings: OidcSettings) -> set[str | None]:
    return {urlsplit(settings.issuer).hostname, *settings.other_hosts}


def _client(settings: OidcSettings) -> Any:
    def only_the_provider(request: httpx2.Request) -> None:
        """Check every request, including one that a redirect or the discovery document asks for."""
        if request.url.scheme != "https" or request.url.host not in _allowed_hosts(settings):
            raise PermissionError(f"{request.url} is not HTTPS on the issuer or access.oidc.other_hosts.")

    client = FlaskOAuth2App(
        FlaskIntegration("oidc"),
        "oidc",
        client_id=settings.client_id,
        client_secret=settings.client_secret,
        server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": settings.scopes,
            "code_challenge_method": "S256",
            "timeout": _SECONDS,
            "verify": trusting(settings.authority, "access.oidc.authority"),
            "trust_env": False,
            "follow_redirects": True,
            "event_hooks": {"request": [only_the_provider]},
        },
    )
    client.client_cls = OAuth2Client  # type: ignore[assignment]
    return client


@contextlib.contextmanager
def _explained(settings: OidcSettings) -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, JoseError) as error:
        warn("sign-in refused", issuer=settings.issuer, error=str(error))
        raise NotAllowedError(f"Signing in failed ({one_line(str(error.error), 40)}). Try again.") from error
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, KeyError, RuntimeError) as error:
        warn("provider failed", issuer=settings.issuer, error=f"{type(error).__name__}: {error}")
        raise ApplianceError("The provider could not be asked. The log says why. Local accounts still work.") from error


def to_the_provider(settings: OidcSettings, back_to: str) -> Response:
    """Return the redirect that begins a sign-in."""
    with _explained(settings):
        response: Response = _client(settings).authorize_redirect(settings.redirect_url or back_to)
    return response


def _claim(claims: Mapping[str, Any], name: str) -> Any:
    """Look up a claim. A dot leads into an object, as in realm_access.roles, unless a claim has that whole name."""
    first, _, rest = name.partition(".")
    if name in claims or not isinstance(claims.get(first), Mapping):
        return claims.get(name)
    return _claim(claims[first], rest)


def _of_access_token(token: Mapping[str, Any]) -> dict[str, Any]:
    """Read the access token, if it is a JWT. Keycloak has its roles only there.

    It came straight from the provider over TLS, so its signature would prove nothing more.
    """
    with contextlib.suppress(JoseError, ValueError):
        claims = json.loads(jws.extract_compact(token["access_token"].encode()).payload)
        return claims if isinstance(claims, dict) else {}
    return {}


def _groups_from_microsoft_graph(settings: OidcSettings, client: Any, token: Mapping[str, Any]) -> list[str]:
    """Ask for the groups of someone who is in over 200. Entra ID leaves them all out of the token."""
    graph = urlsplit(client.server_metadata.get("userinfo_endpoint", ""))
    if graph.hostname not in _allowed_hosts(settings):
        raise ApplianceError(
            "You are in more groups than the provider puts in a token. "
            f"An admin must add {graph.hostname} to access.oidc.other_hosts, or use app roles."
        )
    url = f"https://{graph.netloc}/v1.0/me/getMemberObjects"
    answer = client.post(url, token=token, json={"securityEnabledOnly": False})
    answer.raise_for_status()
    return list(answer.json()["value"])


def _all_claims(settings: OidcSettings, client: Any, token: Mapping[str, Any]) -> dict[str, Any]:
    """Join the ID token's claims with those that the provider gives elsewhere for the same person."""
    claims = dict(token["userinfo"])

    def with_more(more: Mapping[str, Any]) -> dict[str, Any]:
        return {**more, **claims} if more.get("sub") == claims["sub"] else claims

    if settings.groups_claim in claims.get("_claim_names", ()) or claims.get("hasgroups"):
        claims[settings.groups_claim] = _groups_from_microsoft_graph(settings, client, token)
    claims = with_more(_of_access_token(token))
    lacks_some = None in (_claim(claims, settings.groups_claim), _claim(claims, settings.name_claim))
    # Entra ID has this endpoint on another host, and no groups in it. A missing claim then means no group.
    if lacks_some and urlsplit(client.server_metadata.get("userinfo_endpoint", "")).hostname in _allowed_hosts(
        settings
    ):
        claims = with_more(client.userinfo(token=token))
    return claims


def from_the_provider(settings: OidcSettings) -> Person:
    """Find whom the request's code stands for. Raises NotAllowedError if it stands for nobody."""
    with _explained(settings):
        client = _client(settings)
        claims = _all_claims(settings, client, client.authorize_access_token())
    groups = _claim(claims, settings.groups_claim) or []
    role = settings.roles.of(map(str, groups if isinstance(groups, list) else [groups]))
    name = _claim(claims, settings.name_claim) or claims.get("email") or claims["sub"]
    return Person("oidc", f"{claims['iss']} {claims['sub']}", str(name), role)
