"""The blastcell command, and its exit codes."""

import signal
import sys
import traceback

import click

from blastcell.cli._analyze import analyze
from blastcell.cli._guest import guest
from blastcell.cli._output import say
from blastcell.cli._report import report, rescore
from blastcell.cli._rules import rules
from blastcell.model._errors import ApplianceError, BadInputError

_BAD_INPUT, _FAULT, _INTERRUPTED = 2, 3, 130


@click.group(
    commands=[analyze, guest, report, rescore, rules], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="blastcell")
def _blastcell() -> None:
    """Run suspicious files in disposable guests and judge what they do."""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = _blastcell(prog_name="blastcell", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = _BAD_INPUT
    except click.Abort:
        status = _INTERRUPTED
    except (BadInputError, ApplianceError, OSError) as error:
        say(f"blastcell: {error}")
        status = _BAD_INPUT if isinstance(error, BadInputError) else _FAULT
    except Exception:  # noqa: BLE001 - Python's own status, 1, would read as "the --fail-on level was reached"
        traceback.print_exc()
        status = _FAULT
    sys.exit(status)
