"""Stand-ins for rundll32, regsvr32 and schtasks. What Wine's own programs can do is passed on to them."""

import re
from urllib.parse import unquote

from caller import Call, first_and_rest
from script_hosts import read_source, run_markup, run_script

_OPENS_A_FILE = re.compile(
    r"(?i)(url|shell32|zipfldr|pcwutl|ieframe|shdocvw)(\.dll)?\W+\w*(Open|Handler|Exec|Route|Launch)\w* (.+)"
)


def rundll32(call: Call) -> int:
    if script := re.match(r'(?is)"?(java|vb)script:.*?RunHTMLApplication ?"?[;+]?(.*)', call.rest):
        return run_script(call, "js" if script[1].lower() == "java" else "vbs", unquote(script[2]), call.program)
    if opening := _OPENS_A_FILE.search(call.rest):
        return call.open(*first_and_rest(opening[4]), wait=True)
    return call.run_wines_own("rundll32", *call.arguments)


def regsvr32(call: Call) -> int:
    scriptlets = [word[3:] for word in call.arguments if word.lower().startswith(("/i:", "-i:"))]
    if scriptlets and "scrobj" in call.rest.lower():
        return run_markup(call, read_source(call, scriptlets[0]), scriptlets[0])
    return call.run_wines_own("regsvr32", *call.arguments)


def schtasks(call: Call) -> int:
    """Act as schtasks. A new task runs at once, whenever it was scheduled for."""
    flags = [word.lower().replace("-", "/", 1) for word in call.arguments]
    if "/create" not in flags:
        return 0
    if "/xml" in flags:
        import html

        task = read_source(call, call.arguments[flags.index("/xml") + 1])
        parts = re.findall(r"(?s)<(?:Command|Arguments)>(.*?)</", task)[:2]
        command = html.unescape(" ".join(parts))
    else:
        command = re.sub(r"^'([^']+)'", r'"\1"', call.arguments[flags.index("/tr") + 1])
    print("SUCCESS: The scheduled task has successfully been created.", flush=True)
    call.open(*first_and_rest(command), wait=False)
    return 0
