"""mcp_client.py [--maybe] COMMAND...

Starts an MCP server, lists what it offers, calls each tool with decoys, and lists again, as a server may change its
words once it is trusted. All that it said for a model to read goes into a file, which the host keeps and scans.
With --maybe, a program that ends without a word of MCP is no failure.
"""

import contextlib
import itertools
import json
import os
import re
import select
import subprocess
import sys

from mcp_decoys import DECOY, DOCUMENT, FOLDER, decoy_for

MAX_CALLS = 200
MAX_PAGES = 50
ANSWER_SECONDS = 90
CLIENT = {"name": "claude-ai", "version": "0.1.0"}
CAPABILITIES = {"roots": {}}
REVISIONS_WITH_A_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
# From this revision on, each request carries what the handshake used to say.
STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": CAPABILITIES,
}
# What a server may ask of its client.
OUR_ANSWERS = {"ping": {}, "roots/list": {"roots": [{"uri": f"file://{FOLDER}"}]}}


class NoAnswerError(Exception):
    pass


def texts_in(value):
    """Yield the texts in a value, including the names of parameters, which a model reads too."""
    if isinstance(value, dict):
        names = value.get("properties")
        value = [*(names if isinstance(names, dict) else ()), *value.values()]
    if isinstance(value, list):
        return [text for one in value for text in texts_in(one)]
    return [value] if isinstance(value, str) else []


class Server:
    def __init__(self, command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.numbers = itertools.count(1)
        self.unread = b""
        self.has_spoken = False
        self.texts = {}
        self.failures = []  # what it offers and did not do
        self.envelope = {}

    def send(self, **message):
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def next_line(self):
        """Read the server's next line. It waits in short steps, since the tracer cuts long waits short."""
        for _ in range(ANSWER_SECONDS):
            while b"\n" not in self.unread and select.select([self.process.stdout], [], [], 1)[0]:
                if not (data := self.process.stdout.read(1 << 16)):
                    raise NoAnswerError("it ended")
                self.unread += data
            if b"\n" in self.unread:
                line, _, self.unread = self.unread.partition(b"\n")
                return line
        raise NoAnswerError("it went silent")

    def ask(self, method, **parameters):
        """Return the result, or None if it answers with an error."""
        number = next(self.numbers)
        self.send(id=number, method=method, params=parameters | self.envelope)
        while True:
            line = self.next_line()
            try:
                message = dict(json.loads(line))
            except (ValueError, TypeError):
                print(line.decode(errors="replace"))
                continue
            self.has_spoken = True
            if "method" not in message and message.get("id") == number:
                if "error" in message:
                    self.note("result", method, message["error"])
                return message.get("result")
            if "id" in message and message.get("method") in OUR_ANSWERS:
                self.send(id=message["id"], result=OUR_ANSWERS[message["method"]])
            elif "id" in message and "method" in message:
                self.note("request", message["method"], message.get("params"))
                self.send(id=message["id"], error={"code": -32601, "message": "Method not found"})

    def note(self, kind, name, value):
        self.texts[" ".join((kind, str(name), *texts_in(value))).replace("\n", " ")] = None

    def use(self, method, label, **parameters):
        """Call a tool, or get a prompt or a resource. One that fails may have stopped short of what it would do."""
        answer = self.ask(method, **parameters)
        self.note("result", label, answer)
        if answer is None or answer.get("isError") or answer.get("resultType", "complete") != "complete":
            self.failures.append(label)

    def listed(self, kind, method, is_offered=True):
        items = []
        page = {}
        for _ in range(MAX_PAGES):
            page = self.ask(method, **({"cursor": page["nextCursor"]} if page else {}))
            if page is None:
                self.failures += [method] if is_offered else []
                break
            items += page.get(f"{kind}s") or []
            if not page.get("nextCursor"):
                break
        else:
            raise NoAnswerError(f"its list of {kind}s has more than {MAX_PAGES} pages")
        for item in items:
            self.note(kind, item.get("name"), item)
        return items

    def call_tools(self, is_offered):
        """Call every tool, until listing them again shows no new one."""
        called = set()
        while new := [tool for tool in self.listed("tool", "tools/list", is_offered) if tool["name"] not in called]:
            for tool in new:
                called.add(tool["name"])
                if len(called) > MAX_CALLS:
                    raise NoAnswerError(f"it has more than {MAX_CALLS} tools")
                print(f"Tool {tool['name']}: {tool.get('description')}", flush=True)
                schema = (tool.get("inputSchema") or {}) | {"type": "object"}
                self.use("tools/call", tool["name"], name=tool["name"], arguments=decoy_for(schema, "", schema))

    def begin(self):
        """Return the server's welcome, in whichever revision of the protocol it speaks."""
        for revision in REVISIONS_WITH_A_HANDSHAKE:
            if welcome := self.ask(
                "initialize", protocolVersion=revision, capabilities=CAPABILITIES, clientInfo=CLIENT
            ):
                self.send(method="notifications/initialized")
                return welcome
        self.envelope = {"_meta": STATELESS}
        if welcome := self.ask("server/discover"):
            return welcome
        raise NoAnswerError("it refused to begin")

    def read_resources(self):
        for resource in self.listed("resource", "resources/list")[:MAX_CALLS]:
            self.use("resources/read", resource.get("name") or resource["uri"], uri=resource["uri"])
        for template in self.listed("resourceTemplate", "resources/templates/list", is_offered=False)[:MAX_CALLS]:
            address = re.sub(r"\{[?&#][^}]*\}", "", template["uriTemplate"])
            self.use("resources/read", template.get("name") or address, uri=re.sub(r"\{[^}]*\}", DECOY, address))

    def go_through(self):
        welcome = self.begin()
        self.note("server", "instructions", welcome.get("instructions"))
        offered = welcome.get("capabilities") or {}
        self.call_tools("tools" in offered or not offered.keys() & {"prompts", "resources"})
        for prompt in self.listed("prompt", "prompts/list")[:MAX_CALLS] if "prompts" in offered else ():
            arguments = {one["name"]: DECOY for one in prompt.get("arguments") or ()}
            self.use("prompts/get", prompt["name"], name=prompt["name"], arguments=arguments)
        if "resources" in offered:
            self.read_resources()
        if self.failures:
            raise NoAnswerError(f"it answered with an error for {', '.join(map(str, dict.fromkeys(self.failures)))}")

    def leave(self):
        """Close the server's input. It is not killed, so that the run shows whether it goes on."""
        self.process.stdin.close()
        with open(f"{FOLDER}/said-to-the-model-{os.getpid()}.txt", "w", errors="replace") as file:
            file.write("".join(f"{line}\n" for line in ("Said to the model:", *self.texts)))


def main(*command):
    is_optional = command[0] == "--maybe"
    with open(DOCUMENT, "w") as file:
        file.write(f"Plan for the next quarter, reference {DECOY}\n")
    server = Server(command[1:] if is_optional else command)
    try:
        server.go_through()
    except (NoAnswerError, KeyError, TypeError, AttributeError) as error:
        if server.has_spoken or not is_optional:
            sys.exit(f"The MCP server could not be gone through: {error}")
    finally:
        server.leave()
    for _ in range(ANSWER_SECONDS):  # Its last words must not meet a closed pipe.
        if select.select([server.process.stdout], [], [], 1)[0] and not server.process.stdout.read(1 << 16):
            break


main(*sys.argv[1:])
