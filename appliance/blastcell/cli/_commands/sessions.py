"""blastcell shell, blastcell ssh-proxy and blastcell session"""

import contextlib
import os
import re
import shutil
import signal
import sys
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from typing import Any

import click

from blastcell.cli._job_options import open_sample
from blastcell.cli._output import print_report, say
from blastcell.cli._remote import connected, remote_options
from blastcell.cli._terminal_filter import TerminalFilter
from blastcell.client import Client, ClientError, Command, Session
from blastcell.model.errors import BadInputError

_new_session_options = (
    click.option("--profile", default="auto", metavar="NAME", help="The guest profile for a new session."),
    click.option(
        "--network", default="simulated", metavar="NAME", help="simulated, none, or the name of an allowlist."
    ),
    click.option("--sample", metavar="FILE", help="A file to copy into the session."),
    click.option("--image", metavar="FILE", help="A container image to use as the root file system."),
    click.option(
        "--template",
        default="",
        metavar="NAME",
        help="Start from a template of yours, which sets the guest and the network.",
    ),
    click.option("--stop-on-malicious", is_flag=True, help="Close the session as soon as its verdict is malicious."),
)


def _opening(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_new_session_options):
        command = option(command)
    return remote_options(command)


def _open(client: Client, sample: str | None, image: str | None, **choices: Any) -> Session:
    if sample and image:
        raise click.UsageError("Give --sample or --image, and not both.")
    if path := sample or image:
        choices["image" if image else "sample"], choices["name"] = open_sample(path)
    return client.session(**choices)


def _join(command: Command, show: Callable[[bytes], bytes]) -> int:
    """Connect our input and output to a command's, until it ends."""

    def send_input() -> None:
        with contextlib.suppress(ClientError, OSError, RuntimeError):
            while data := os.read(0, 1 << 19):
                command.write(data)
            command.close_stdin()

    threading.Thread(target=send_input, daemon=True).start()
    for piece in command.output():
        for stream, data in ((sys.stdout, show(piece.stdout)), (sys.stderr, TerminalFilter().feed(piece.stderr))):
            stream.buffer.write(data)
            stream.buffer.flush()
        if piece.truncated:
            command.kill()
            raise BadInputError("The output has passed the limit sessions.output_mib. Connect again.")
    return piece.exit_code or 0


@contextlib.contextmanager
def _raw_terminal(command: Command) -> Iterator[None]:
    def resize(*_: object) -> None:
        columns, rows = shutil.get_terminal_size()
        threading.Thread(target=command.resize, args=(rows, columns), daemon=True).start()

    before = termios.tcgetattr(0)
    signal.signal(signal.SIGWINCH, resize)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)


def _shell_in(session: Session) -> None:
    if not os.isatty(0):
        _join(session.start("bash", open_stdin=True), TerminalFilter().feed)
        return
    columns, rows = shutil.get_terminal_size()
    with _raw_terminal(command := session.terminal(rows, columns)):
        _join(command, TerminalFilter().feed)


@click.command()
@click.argument("number", metavar="[SESSION]", type=int, required=False)
@_opening
def shell(number: int | None, url: str, token: str, ca_file: str | None, **choices: Any) -> None:
    """Work in a session. Without SESSION, open one, and close it with a report when the shell ends."""
    with connected(url, token, ca_file) as client:
        if number is not None:
            _shell_in(client.attach(number))
            return
        with _open(client, **choices) as opened:
            say(f"Session {opened.id}. Leaving the shell closes it.")
            _shell_in(opened)
        print_report(opened.close(), as_json=False)


@click.command("ssh-proxy")
@click.argument("host", metavar="SESSION")
@remote_options
def ssh_proxy(host: str, **remote: Any) -> None:
    """Connect ssh or scp to a session, as their ProxyCommand. SESSION is an id, or a host name such as session-7."""
    if not (number := re.search(r"\d+", host, re.ASCII)):
        raise BadInputError(f"{host} does not have a session's id in it.")
    with connected(**remote) as client:
        command = client.attach(int(number[0])).ssh()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # ssh sends it as it leaves, before we have closed the input.
        _join(command, bytes)


@click.group()
def session() -> None:
    """Open, list, pause, resume, fork and close sessions on a running appliance."""


@session.command("open")
@_opening
def open_one(url: str, token: str, ca_file: str | None, **choices: Any) -> None:
    """Open a session and print its id."""
    with connected(url, token, ca_file) as client:
        click.echo(_open(client, **choices).id)


@session.command()
@click.argument("number", metavar="SESSION", type=int)
@click.argument("port", type=int)
@remote_options
def preview(number: int, port: int, **remote: Any) -> None:
    """Print a link to a web server in a session. The link must be opened within a minute."""
    with connected(**remote) as client:
        click.echo(client.attach(number).preview(port).url)


@session.command()
@click.argument("number", metavar="SESSION", type=int)
@click.argument("name")
@click.option("--replace", is_flag=True, help="Replace your template of that name.")
@remote_options
def save(number: int, name: str, replace: bool, **remote: Any) -> None:
    """Save a session as a template, from which new sessions can start."""
    with connected(**remote) as client:
        client.attach(number).save_template(name, replace=replace)


@session.command()
@click.option("--delete", metavar="NAME", help="Delete this template instead of listing them.")
@remote_options
def templates(delete: str | None, **remote: Any) -> None:
    """List your templates."""
    with connected(**remote) as client:
        if delete:
            client.delete_template(delete)
            return
        for one in client.templates():
            click.echo(f"{one.name}\t{one.profile}\t{one.network}\tsaved {one.created_at}")


@session.command("list")
@remote_options
def list_all(**remote: Any) -> None:
    """List the open sessions."""
    with connected(**remote) as client:
        for one in client.sessions():
            click.echo(f"{one.id}\t{one.status}\t{one.owner}\t{one.profile}\t{one.network}\texpires {one.expires_at}")


def _add_change(name: str, description: str, change: Callable[[Session], object]) -> None:
    @session.command(name, help=description)
    @click.argument("number", metavar="SESSION", type=int)
    @remote_options
    def command(number: int, **remote: Any) -> None:
        with connected(**remote) as client:
            change(client.attach(number))


_add_change("pause", "Save a session to disk and free its guest.", Session.pause)
_add_change("resume", "Resume a paused session.", Session.resume)
_add_change("fork", "Copy a session, and print the copy's id.", lambda one: click.echo(one.fork().id))
_add_change("close", "Close a session, and print its report.", lambda one: print_report(one.close(), as_json=False))
