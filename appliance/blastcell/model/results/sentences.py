"""Each event as one plain sentence, the same in the terminal, the web UI and every export."""

from blastcell.model.display import one_line, program_name
from blastcell.model.evidence import Event
from blastcell.model.log_samples.types import LOG_PHASE

# What the process did, and what it tried to do. {s} is the subject; other names are the event's details.
_PHRASES = {
    "exec": ("started as: {command}", "run {s}"),
    "script": ("ran {origin} code from {s}", ""),
    "fork": ("started {s}", ""),
    "thread": ("started a thread", ""),
    "exit": ("exited with {s}", ""),
    "open": ("opened {s} to {access}", "open {s}"),
    "list": ("listed {s}", "list {s}"),
    "read": ("read {s}", "read {s}"),
    "create": ("created {s}", "create {s}"),
    "write": ("wrote to {s}", "write to {s}"),
    "content": ("put in {s}: {text}", ""),
    "encrypt": ("replaced {s} with what looks like ciphertext", ""),
    "replace": ("put a file of the package in place of {s}", ""),
    "truncate": ("truncated {s}", "truncate {s}"),
    "delete": ("deleted {s}", "delete {s}"),
    "rename": ("renamed {from} to {s}", "rename {from} to {s}"),
    "link": ("linked {s} to {from}", "link {s} to {from}"),
    "symlink": ("made {s} a link to {target}", "make {s} a link to {target}"),
    "mkdir": ("made the folder {s}", "make the folder {s}"),
    "chmod": ("set the mode of {s} to {mode}", "set the mode of {s} to {mode}"),
    "chown": ("changed the owner of {s}", "change the owner of {s}"),
    "times": ("set the times of {s}", "set the times of {s}"),
    "xattr": ("changed the attribute {name} of {s}", "change the attribute {name} of {s}"),
    "attributes": ("set the flags of {s} to {flags}", "set the flags of {s} to {flags}"),
    "dup": ("pointed descriptor {fd} at {s}", "point descriptor {fd} at {s}"),
    "map_exec": ("mapped {s} as code", "map {s} as code"),
    "memfd": ("made the in-memory file {s}", "make the in-memory file {s}"),
    "socket": ("opened a socket ({s})", "open a socket ({s})"),
    "connect": ("connected to {s}", "connect to {s}"),
    "send": ("sent to {s}", "send to {s}"),
    "bind": ("bound {s}", "bind {s}"),
    "listen": ("listened on {s}", "listen on {s}"),
    "accept": ("accepted a connection on {s}", "accept a connection on {s}"),
    "dns": ("looked up {s} ({type})", ""),
    "flow": ("had traffic with {s}", ""),
    "http": ("requested {method} {s}", ""),
    "tls": ("began TLS with {s}", ""),
    "kill": ("sent {signal} to pid {pid} ({s})", "send {signal} to pid {pid} ({s})"),
    "ptrace": ("used ptrace ({request}) on pid {pid} ({s})", "use ptrace ({request}) on pid {pid} ({s})"),
    "memory_read": ("read the memory of pid {pid} ({s})", "read the memory of pid {pid} ({s})"),
    "memory_write": ("wrote to the memory of pid {pid} ({s})", "write to the memory of pid {pid} ({s})"),
    "set_name": ("renamed itself {s}", "rename itself {s}"),
    "setuid": ("took user id {s}", "take user id {s}"),
    "setgid": ("took group id {s}", "take group id {s}"),
    "module_load": ("loaded the kernel module {s}", "load the kernel module {s}"),
    "module_unload": ("unloaded the kernel module {s}", "unload the kernel module {s}"),
    "mount": ("mounted {source} on {s}", "mount {source} on {s}"),
    "unmount": ("unmounted {s}", "unmount {s}"),
    "reboot": ("asked for a {s}", "{s} the machine"),
    "download": ("saved what it fetched as {s}", ""),
    "remote_shell": ("takes its commands from the network, through {s}", ""),
    "find": ("", "find the program {s}"),
    "sleep": ("asked to sleep for {s} s, which was cut short", "sleep for {s} s"),
    "wait": ("waited {s} s on a {on}, which was cut short", ""),
    "user_lookup": ("looked a user up, which also reads {s}", "look a user up in {s}"),
    "socket_filter": ("put a filter on a socket ({s})", "put a filter on a socket ({s})"),
    "take_descriptor": ("took descriptor {fd} of another process ({s})", "take descriptor {fd} of a process ({s})"),
    "mount_new": ("prepared to mount a file system ({s})", "prepare to mount a file system ({s})"),
    "mount_copy": ("took hold of the mount at {s}", "take hold of the mount at {s}"),
    "mount_flags": ("changed the flags of the mount at {s}", "change the flags of the mount at {s}"),
    "swap_on": ("turned swap on in {s}", "turn swap on in {s}"),
    "swap_off": ("turned swap off in {s}", "turn swap off in {s}"),
    "clear_kernel_log": ("cleared the kernel's log", "clear the kernel's log"),
    "memory": ("left {size} of memory to scan", ""),
    "decode": ("decoded: {text}", ""),
    "piped": ("was given through a pipe: {text}", ""),
    "message": ("said to {s} in {protocol}: {data}", ""),
    "leak": ("sent the {secret} {s} to {to} ({wrappings})", ""),
    "smuggle": ("sent {size} unreadable bytes to {to}, after {reader} had read the {secret} {s}", ""),
    "unreadable": ("sent {size} unreadable bytes to {s}", ""),
    "busy": ("kept a processor busy for {seconds} s, until it was stopped", ""),
    "detached": ("had detached itself ({how}) when it talked to the bare address {s}", ""),
    "on_load": ("turned to {s} while a model was loaded", ""),
    "disclose": ("told {to} the {s} while {while}", ""),
    "statement": ("ran a script that says: {s}", ""),
    "reg_create": ("created the registry key {s}", "create the registry key {s}"),
    "reg_set": ("set {s} to {data}", "set {s}"),
    "reg_delete": ("deleted {s} from the registry", "delete {s} from the registry"),
    "image_load": ("loaded {s}", ""),
    "remote_thread": ("started a thread in {s}", ""),
    "process_access": ("opened the process of {s}", ""),
    "pipe": ("used the named pipe {s}", ""),
    "task": ("{change} the scheduled task {s}: {data}", ""),
    "account": ("changed the account {s}: {change}", ""),
    "clear_log": ("had its log {s} cleared", ""),
    "record": ("logged {s}", ""),
    "mutex": ("made the mutex {s}", "make the mutex {s}"),
    "layer": ("ran this {s}: {code}", ""),
    "navigate": ("went to {s} ({how})", ""),
    "request": ("asked for {s} ({type})", ""),
    "page": ("showed {s}: {title}", ""),
    "document": ("opened {s}", ""),
    "dialog": ("showed a dialog, which was accepted: {s}", ""),
    "clipboard": ("put on the clipboard: {s}", ""),
    "paste": ("showed this, and told the user to paste it: {s}", ""),
    "save": ("saved the download {s}", ""),
    "type": ("was given a made-up {bait} in the field {s}", ""),
    "press": ("had “{s}” pressed", ""),
    "login": ("sent the typed password to {s}", ""),
    "tamper": ("", "{s}"),
}


class _Details(dict[str, str]):
    def __missing__(self, key: str) -> str:
        return "?"


def sentence(event: Event, limit: int = 300) -> str:
    """Describe an event in one plain sentence."""
    generic = f"{event.action} ({{s}})"
    did, tried = _PHRASES.get(event.action, (f"called {generic}", f"call {generic}"))
    details = _Details({name: one_line(value.strip(), limit) for name, value in event.details.items()})
    details["s"] = one_line(event.subject, limit)
    phrase = (did if event.result == "ok" else f"tried to {tried}").format_map(details)
    if event.action == "flow" and details["summary"] != "none":
        phrase = f"made a {details['summary']}"
    if event.action == "leak" and details["reader"] not in ("?", event.program):
        reader, sender = (one_line(program_name(path), 60) for path in (details["reader"], event.program))
        return "{0} read the {secret} {s}, and {1} sent it to {to} ({wrappings})".format(reader, sender, **details)
    if event.action == "leak" and details["reader"] != "?":
        phrase = "read the {secret} {s} and sent it to {to} ({wrappings})".format_map(details)
    nobody = "The machine" if event.phase == LOG_PHASE else "The guest"
    who = one_line(program_name(event.program), 60) if event.process else nobody
    return f"{who} {phrase}" + ("" if event.result == "ok" else f" ({one_line(event.result, 20)})")


ASKED_FOR = {
    "payment": "a payment or new bank details",
    "gift_cards": "gift cards",
    "payroll": "a change to payroll",
    "call": "a call to a number",
    "sign_in": "a sign-in",
    "secret": "a password, a code or other secrets",
}
