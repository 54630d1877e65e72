"""PowerShell and .NET programs, under PowerShell 7 and Mono."""

import base64
import os
import re

from caller import Call

_HERE = os.path.dirname(__file__)
_POWERSHELL = "/opt/powershell/pwsh"
_MONO = "/usr/bin/mono-sgen"
_WITH_A_VALUE = ("executionpolicy", "ep", "windowstyle", "version", "inputformat", "outputformat", "configurationname")
_SETTINGS = {
    "LD_PRELOAD": f"{_HERE}/as_on_windows.so",
    "POWERSHELL_TELEMETRY_OPTOUT": "1",
    "POWERSHELL_UPDATECHECK": "Off",
    "POWERSHELL_DIAGNOSTICS_OPTOUT": "1",
    "DOTNET_EnableDiagnostics": "0",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    # These two spare an emulator much work.
    "DOTNET_EnableWriteXorExecute": "0",
    "DOTNET_TieredPGO": "0",
    "SSL_CERT_DIR": "/nonexistent",
    "XDG_CACHE_HOME": "/run/stand-ins",
    "XDG_CONFIG_HOME": "/run/stand-ins",
    "XDG_DATA_HOME": "/run/stand-ins",
    "MONO_DISABLE_SHM": "1",
    "NO_COLOR": "1",
}


def _environment(call: Call) -> dict[str, str]:
    """Return the environment with each name in its usual spellings, since Windows ignores their case."""
    spellings = {
        spelt: value
        for name, value in call.variables.items()
        for spelt in (name, name.upper(), name.lower(), name.title(), name.title().replace("data", "Data"))
        if not re.fullmatch(r"(?i)path|home|wine.*|psmodulepath", name)
    }
    locations = {"DRIVE_C": call.path("C:\\"), "PATH": f"{_HERE}/bin:/usr/bin"}
    return call.environment() | spellings | locations | _SETTINGS


def _what_to_run(call: Call) -> list[str]:
    """Translate PowerShell's arguments. Flags may be abbreviated, and the first other word begins the command."""
    words = list(call.arguments)
    while words and (flag := re.fullmatch(r"[-/\u2013-\u2015]+(\w+)", words[0])):
        name = flag[1].lower()
        words.pop(0)
        if "command".startswith(name):
            break
        if "file".startswith(name):
            return ["-File", call.path(words[0]), *words[1:]]
        if name == "ec" or "encodedcommand".startswith(name):
            return ["-EncodedCommand", words[0]]
        if any(whole.startswith(name) for whole in _WITH_A_VALUE):
            words = words[1:]
    if words in ([], ["-"]):
        return ["-Command", "-"]
    if words[0].lower().endswith(".ps1") and os.path.exists(call.path(words[0])):
        return ["-File", call.path(words[0]), *words[1:]]
    return ["-EncodedCommand", base64.b64encode(" ".join(words).encode("utf-16-le")).decode()]


def powershell(call: Call) -> int:
    words = [_POWERSHELL, "-NoLogo", "-NonInteractive", "-OutputFormat", "Text", *_what_to_run(call)]
    os.execve(_POWERSHELL, words, _environment(call))


pwsh = powershell


def dotnet(call: Call) -> int:
    os.execve(_MONO, [_MONO, call.path(call.program), *call.arguments], _environment(call))
