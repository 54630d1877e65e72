"""The servers that a site has: OpenLDAP, Dovecot and Glewlwyd. Each listens on loopback, with TLS."""

import contextlib
import json
import os
import re
import shutil
import socket
import sqlite3
import ssl
import subprocess
import tempfile
from pathlib import Path

import httpx
import ldap
import ldap.modlist
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from imapclient import IMAPClient

from blastcell.confinement.certificates import ensure_certificate
from tests.appliance import wait_until
from tests.serving import free_port

BASE = "dc=corp,dc=example"
MANAGER = f"cn=manager,{BASE}"
MANAGER_PASSWORD = "the directory's own secret"
MAIL_PASSWORD = "the-mailbox-secret"


def _listens(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True


class _Server:
    def __init__(self):
        # pytest's own folders are closed to the accounts that a server steps down to.
        self.folder = Path(tempfile.mkdtemp(prefix="blastcell-test-"))
        self.folder.chmod(0o755)
        ensure_certificate(self.folder, ())
        self.certificate = self.folder / "certificate.pem"
        self.key = self.folder / "key.pem"
        self.authority = f'authority = """{self.certificate.read_text()}"""\n'
        self.port = free_port()
        self.tls_port = free_port()
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def _run(self, *command):
        self.process = subprocess.Popen(command, env={"PATH": f"{os.defpath}:/usr/sbin"})
        wait_until(lambda: self.process.poll() is not None or (_listens(self.port) and _listens(self.tls_port)), 30)
        assert self.process.poll() is None

    def stop(self):
        self.process.terminate()
        self.process.wait(30)


class Directory(_Server):
    def start(self):
        (self.folder / "slapd.conf").write_text(
            "".join(f"include /etc/ldap/schema/{name}.schema\n" for name in ("core", "cosine", "inetorgperson"))
            + f"modulepath /usr/lib/ldap\nmoduleload back_mdb\nallow bind_anon_dn\npidfile {self.folder}/pid\n"
            + f"TLSCertificateFile {self.certificate}\nTLSCertificateKeyFile {self.key}\n"
            + f'database mdb\nsuffix "{BASE}"\ndirectory {self.folder}\n'
            + f'rootdn "{MANAGER}"\nrootpw "{MANAGER_PASSWORD}"\n'
        )
        addresses = f"ldap://127.0.0.1:{self.port} ldaps://127.0.0.1:{self.tls_port}"
        self._run("slapd", "-d", "0", "-f", self.folder / "slapd.conf", "-h", addresses)
        self.manager = ldap.initialize(f"ldap://127.0.0.1:{self.port}")
        self.manager.simple_bind_s(MANAGER, MANAGER_PASSWORD)
        self._add(BASE, objectClass=["dcObject", "organization"], dc=["corp"], o=["Corp"])
        for group in ("soc", "leads"):
            self._add(f"cn={group},{BASE}", objectClass=["groupOfNames"], cn=[group], member=[MANAGER])

    def _add(self, dn, **attributes):
        encoded = {name: [value.encode() for value in values] for name, values in attributes.items()}
        self.manager.add_s(dn, ldap.modlist.addModlist(encoded))

    def add_person(self, name, password, *groups):
        names = {"uid": [name], "cn": [name], "sn": [name]}
        self._add(f"uid={name},{BASE}", objectClass=["inetOrgPerson"], userPassword=[password], **names)
        for group in groups:
            self.set_member(group, name, ldap.MOD_ADD)

    def set_member(self, group, name, how):
        self.manager.modify_s(f"cn={group},{BASE}", [(how, "member", [f"uid={name},{BASE}".encode()])])

    def settings(self, scheme="ldaps", *, trusted=True):
        return (
            f'[access.ldap]\nurl = "{scheme}://127.0.0.1:{self.tls_port if scheme == "ldaps" else self.port}"\n'
            f'base = "{BASE}"\nbind_dn = "{MANAGER}"\nbind_password = "{MANAGER_PASSWORD}"\n'
            f'roles = {{ analyst = ["CN=soc, {BASE}"], admin = ["cn=leads,{BASE}"] }}\n'
            f"{self.authority if trusted else ''}"
        )


class MailServer(_Server):
    """Any name has a mailbox. It needs root. It accepts the tokens of an `issuer`, and shares its certificate."""

    def __init__(self, issuer=None):
        super().__init__()
        self._issuer = issuer
        if issuer:
            self.certificate, self.key = issuer.certificate, issuer.certificate.with_name("key.pem")

    def _oauth(self):
        if self._issuer is None:
            return ""
        (self.folder / "oauth2.conf").write_text(
            f"introspection_mode = post\nintrospection_url = {self._issuer.url}/introspect\n"
            f"tls_ca_cert_file = {self._issuer.certificate}\nactive_attribute = active\nactive_value = true\n"
        )
        return f"""
            auth_mechanisms = plain xoauth2
            passdb {{
              driver = oauth2
              mechanisms = xoauth2
              args = {self.folder}/oauth2.conf
              result_failure = return-fail
            }}
        """

    def start(self):
        (self.folder / "mail").mkdir(exist_ok=True)
        shutil.chown(self.folder / "mail", "nobody")
        (self.folder / "dovecot.conf").write_text(f"""
            base_dir = {self.folder}/run
            state_dir = {self.folder}/state
            log_path = {self.folder}/log
            protocols = imap
            listen = 127.0.0.1
            ssl_cert = <{self.certificate}
            ssl_key = <{self.key}
            mail_location = maildir:~/
            auth_failure_delay = 0
            {self._oauth()}
            passdb {{
              driver = static
              args = password={MAIL_PASSWORD}
            }}
            userdb {{
              driver = static
              args = uid=nobody gid=nogroup home={self.folder}/mail/%u
            }}
            service imap-login {{
              inet_listener imap {{
                port = {self.port}
              }}
              inet_listener imaps {{
                port = {self.tls_port}
              }}
            }}
        """)
        self._run("dovecot", "-F", "-c", self.folder / "dovecot.conf")

    @contextlib.contextmanager
    def client(self, user):
        trust = ssl.create_default_context(cafile=self.certificate)
        with IMAPClient("127.0.0.1", self.tls_port, ssl_context=trust) as imap:
            imap.login(user, MAIL_PASSWORD)
            imap.select_folder("INBOX")
            yield imap

    def deliver(self, user, *messages):
        with self.client(user) as imap:
            for message in messages:
                imap.append("INBOX", message)

    def settings(self, user, security="tls", more=""):
        return (
            f'[feeds.reported]\nkind = "imap"\nhost = "127.0.0.1"\nuser = "{user}"\npassword = "{MAIL_PASSWORD}"\n'
            f'port = {self.tls_port if security == "tls" else self.port}\nsecurity = "{security}"\n'
            f"poll_seconds = 0.2\n{self.authority}{more}\n"
        )


def _unpack_package(name, folder):
    """With what it needs and this machine lacks. Glewlwyd cannot be installed without a database to set up."""
    asked = ["apt-get", "install", "--simulate", "--no-install-recommends", name, "dbconfig-no-thanks"]
    missing = re.findall(r"^Inst (\S+)", subprocess.check_output(asked, text=True), re.MULTILINE)
    subprocess.run(["apt-get", "download", "-qq", name, *missing], cwd=folder, check=True, capture_output=True)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)


class Provider(_Server):
    """Glewlwyd, which is fetched from Debian."""

    def start(self):
        _unpack_package("glewlwyd", self.folder)
        self.tls_port = self.port
        self._site = f"https://127.0.0.1:{self.port}"
        self.issuer = f"{self._site}/api/oidc"
        with contextlib.closing(sqlite3.connect(self.folder / "db")) as db:
            db.executescript((self.folder / "usr/share/dbconfig-common/data/glewlwyd/install/sqlite3").read_text())
            groups = json.dumps({"multiple": True, "read": True, "write": True})
            change = """json_set(gumi_parameters, '$."data-format".groups', json(?))"""
            db.execute(f"UPDATE g_user_module_instance SET gumi_parameters = {change}", [groups])
            db.commit()
        modules = self.folder / "usr/lib/glewlwyd"
        (self.folder / "conf").write_text(f"""
            port={self.port}
            bind_address="127.0.0.1"
            external_url="{self._site}"
            login_url="login.html"
            api_prefix="api"
            log_mode="console"
            log_level="ERROR"
            user_module_path="{modules}/user"
            client_module_path="{modules}/client"
            user_auth_scheme_module_path="{modules}/scheme"
            plugin_module_path="{modules}/plugin"
            use_secure_connection=true
            secure_connection_key_file="{self.key}"
            secure_connection_pem_file="{self.certificate}"
            database = {{ type = "sqlite3"; path = "{self.folder}/db" }};
        """)
        libraries = f"LD_LIBRARY_PATH={self.folder}/usr/lib/x86_64-linux-gnu"
        self._run("env", libraries, self.folder / "usr/bin/glewlwyd", "--config-file", self.folder / "conf")
        self._configure()

    @contextlib.contextmanager
    def _logged_in(self, name, password):
        trust = ssl.create_default_context(cafile=self.certificate)
        with httpx.Client(base_url=f"{self._site}/api", verify=trust, trust_env=False) as api:
            api.post("/auth/", json={"username": name, "password": password}).raise_for_status()
            yield api

    def _configure(self):
        key = rsa.generate_private_key(65537, 2048)
        claims = {"groups": "groups", "preferred_username": "name"}
        plugin = {
            "iss": self.issuer,
            "jwt-type": "rsa",
            "jwt-key-size": "256",
            "key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
            "cert": key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode(),
            "jwks-show": True,
            "allowed-scope": ["openid"],
            "claims": [{"name": name, "user-property": held, "mandatory": True} for name, held in claims.items()],
            **{f"{kind}-duration": 600 for kind in ("access-token", "refresh-token", "code")},
            **dict.fromkeys(("auth-type-code-enabled", "pkce-allowed", "pkce-required"), True),
        }
        client = {
            "client_id": "blastcell",
            "confidential": True,
            "password": "a-secret",
            "redirect_uri": ["http://localhost/login/oidc/callback"],
            "authorization_type": ["code"],
            "token_endpoint_auth_method": ["client_secret_basic"],
            "scope": [],
        }
        with self._logged_in("admin", "password") as api:
            added = api.post("/mod/plugin/", json={"module": "oidc", "name": "oidc", "parameters": plugin})
            assert added.is_success, added.text
            api.post("/client/", json=client).raise_for_status()

    def sign_in(self, address, subject, name, groups):
        """As that person, who is made or changed first. Return the address that their browser is sent back to."""
        person = {"username": subject, "password": "theirs", "scope": ["openid"], "name": name, "groups": groups}
        with self._logged_in("admin", "password") as api:
            if not api.put(f"/user/{subject}", json=person).is_success:
                api.post("/user/", json=person).raise_for_status()
        with self._logged_in(subject, "theirs") as api:
            api.put("/auth/grant/blastcell", json={"scope": "openid"}).raise_for_status()
            return api.get(f"{address}&g_continue").headers["location"]

    def settings(self):
        return (
            f'[access.oidc]\nissuer = "{self.issuer}"\nclient_id = "blastcell"\nclient_secret = "a-secret"\n'
            f'scopes = "openid"\nroles = {{ analyst = ["soc"], admin = ["leads"] }}\n{self.authority}'
        )
