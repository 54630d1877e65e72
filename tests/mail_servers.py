"""An OAuth issuer, and an SMTP server that keeps what it is sent. Both listen on loopback, with TLS."""

import base64
import email
import email.policy
import json
import secrets
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from blastcell.confinement.certificates import ensure_certificate
from tests.serving import free_port

CLIENT_SECRET = "the-client's-own-secret"
SMTP_PASSWORD = "the-answering-secret"


def _tls(folder):
    ensure_certificate(folder, ())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "certificate.pem", folder / "key.pem")
    return context


class Issuer:
    """It gives tokens for one mailbox, and tells a mail server whether a token is one of them."""

    def __init__(self, folder, user):
        self.grants = []
        self.tokens = set()
        self._user = user
        self.certificate = folder / "certificate.pem"
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                fields = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
                status, answer = issuer.answer(self.path, fields)
                body = json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.socket = _tls(folder).wrap_socket(self._server.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, fields):
        if path == "/introspect":
            return 200, {"active": fields.get("token") in self.tokens, "email": self._user}
        if fields.get("client_secret") != CLIENT_SECRET:
            return 401, {"error": "invalid_client", "error_description": "The secret has expired."}
        self.grants.append(fields["grant_type"])
        self.tokens.add(token := secrets.token_hex(16))
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 3600}

    def settings(self):
        return f'oauth = {{ token_url = "{self.url}/token", client_id = "a", client_secret = "{CLIENT_SECRET}" }}\n'


class Outbox:
    """It wants STARTTLS, and a password or an issuer's token. `refusals` are given before anything is accepted."""

    def __init__(self, issuer):
        self.received = []
        self.refusals = []
        self.certificate = issuer.certificate
        self.port = free_port()
        self._issuer = issuer
        options = {"tls_context": _tls(self.certificate.parent), "require_starttls": True, "auth_required": True}
        self._controller = Controller(self, "127.0.0.1", self.port, authenticator=self._check, **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    def _check(self, server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == SMTP_PASSWORD.encode(), handled=False)

    async def auth_XOAUTH2(self, server, arguments):
        token = base64.b64decode(arguments[1]).decode().partition("Bearer ")[2].strip("\1")
        return AuthResult(success=token in self._issuer.tokens, handled=False)

    async def handle_DATA(self, server, session, envelope):
        if self.refusals:
            return self.refusals.pop()
        self.received.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"

    def to(self, address):
        return [message for recipients, message in self.received if address in recipients]

    def settings(self):
        return (
            f'[notify]\nauthority = """{self.certificate.read_text()}"""\n[notify.answers]\nhost = "127.0.0.1"\n'
            f'port = {self.port}\nsender = "soc@corp.example"\nuser = "soc"\npassword = "{SMTP_PASSWORD}"\n'
        )
