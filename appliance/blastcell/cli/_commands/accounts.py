"""blastcell user, blastcell token and blastcell audit"""

import sys

import click

from blastcell.cli._access import open_store, operator
from blastcell.config.settings import Home
from blastcell.model.display import name_to_text, timestamp
from blastcell.store.access.accounts import ROLES, new_password
from blastcell.store.store import Store

_name = click.argument("name", callback=lambda _, __, name: name_to_text(name))
_role = click.option("--role", type=click.Choice(ROLES), default="analyst", show_default=True)
_password = click.option(
    "--password-stdin", is_flag=True, help="Read the password from stdin. Otherwise a random one is made."
)


def ensure_admin(home: Home) -> None:
    """Make an admin account and print its password, unless there is an admin. There is no default password."""
    store = Store(home)
    accounts = store.accounts
    with store.db.transaction():
        if accounts.has_admin():
            return
        if (found := accounts.find("admin")) and found.source != "local":
            accounts.remove(operator(), "admin")
        if not accounts.find("admin"):
            accounts.add(operator(), "admin", "admin", None)
        accounts.set_role(operator(), "admin", "admin")
        password = new_password()
        accounts.set_password(operator(), "admin", password)
        # Shown before it is committed: an admin whose password nobody saw would lock everyone out.
        click.echo(f"Log in as admin with the password {password} (it is shown only this once)")


def _choose_password(from_stdin: bool) -> str:
    return name_to_text(sys.stdin.readline().rstrip("\r\n")) if from_stdin else new_password()


@click.group()
def user() -> None:
    """Manage accounts."""


@user.command("add")
@_name
@_role
@_password
def add_user(name: str, role: str, password_stdin: bool) -> None:
    """Add an account and print its password."""
    password = _choose_password(password_stdin)
    open_store().accounts.add(operator(), name, role, password)
    if not password_stdin:
        click.echo(password)


@user.command("password")
@_name
@_password
def set_password(name: str, password_stdin: bool) -> None:
    """Give an account a new password and print it. This also lifts a lockout."""
    password = _choose_password(password_stdin)
    open_store().accounts.set_password(operator(), name, password)
    if not password_stdin:
        click.echo(password)


@user.command("role")
@_name
@click.argument("role", type=click.Choice(ROLES))
def set_role(name: str, role: str) -> None:
    """Change an account's role."""
    open_store().accounts.set_role(operator(), name, role)


@user.command("totp-off")
@_name
def switch_totp_off(name: str) -> None:
    """Let an account that has lost its authenticator log in with its password alone."""
    open_store().totp.remove(operator(), name)


@user.command("remove")
@_name
def remove_user(name: str) -> None:
    """Remove an account and its tokens. Its analyses stay."""
    open_store().accounts.remove(operator(), name)


@user.command("list")
def list_users() -> None:
    """Print each account's name and role."""
    for account in open_store().accounts.all():
        local = "password" if account.has_password else "tokens only"
        click.echo(f"{account.name}\t{account.role}\t{local if account.source == 'local' else account.source}")


@click.group()
def token() -> None:
    """Manage API tokens."""


@token.command()
@_name
@_role
@click.option("--label", default="", help="What the token is for.")
def create(name: str, role: str, label: str) -> None:
    """Print a new token for the account NAME. If there is no such account, one is made that has only tokens."""
    store = open_store()
    with store.db.transaction():
        if not store.accounts.find(name):
            store.accounts.add(operator(), name, role, None)
        secret = store.tokens.create(operator(), name, role, name_to_text(label))
    click.echo(secret)


@token.command("list")
def list_tokens() -> None:
    """Print each token's id, account, role, last use and label."""
    for one in open_store().tokens.all():
        used = timestamp(one.used_at) if one.used_at else "never used"
        click.echo(f"{one.id}\t{one.account}\t{one.role}\t{used}\t{one.label}")


@token.command()
@click.argument("number", metavar="ID", type=int)
def revoke(number: int) -> None:
    """Revoke a token, at once."""
    open_store().tokens.revoke(operator(), number)


@click.command()
@click.argument("text", default="")
@click.option("--limit", type=click.IntRange(1, 10**9), default=100, show_default=True)
def audit(text: str, limit: int) -> None:
    """Print the latest entries of the audit log, or of those that contain TEXT."""
    for entry in reversed(open_store().audit.page(limit, containing=name_to_text(text)).items):
        click.echo(f"{timestamp(entry.at)}\t{entry.who}\t{entry.address}\t{entry.action}\t{entry.subject}")
