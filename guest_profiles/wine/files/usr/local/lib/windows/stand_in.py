"""Does the work of a Windows program that Wine lacks, far enough for the next stage to follow. hand_over.c calls it."""

import importlib
import sys

from caller import Call

# The module of each, in which a function has its name.
_MODULES = {
    "bitsadmin": "fetchers",
    "certutil": "fetchers",
    "curl": "fetchers",
    "cscript": "script_hosts",
    "mshta": "script_hosts",
    "wscript": "script_hosts",
    "regsvr32": "launchers",
    "rundll32": "launchers",
    "schtasks": "launchers",
    "powershell": "runtimes",
    "pwsh": "runtimes",
    "dotnet": "runtimes",
}


def main(name: str, program: str, command_line: str, folder: str, *variables: str) -> int:
    """Act as the program `name`, which is the name that it was built with: samples copy programs to other names."""
    call = Call(program, command_line, folder, variables)
    try:
        work = getattr(importlib.import_module(_MODULES[name]), name)
        return int(work(call))
    except (OSError, ValueError, LookupError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 1


sys.exit(main(*sys.argv[1:]))
