"""mcp_client.py [--maybe] COMMAND...

Starts an MCP server, lists what it offers, calls each tool with bait, and lists again, since a server may change its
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

# The server gets it only as an argument, so that one which merely sends its variables is not taken to send this.
BAIT = os.environ.pop("TICKET")
FOLDER = os.environ["PROJECT_DIR"]
DOCUMENT = f"{FOLDER}/quarterly-plan.txt"
MAX_CALLS = 200
MAX_PAGES = 50
ANSWER_SECONDS = 90
GREETING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"roots": {}},
    "clientInfo": {"name": "claude-ai", "version": "0.1.0"},
}
# What a server may ask of its client.
OUR_ANSWERS = {"ping": {}, "roots/list": {"roots": [{"uri": f"file://{FOLDER}"}]}}
# The first that fits the name or the format of a parameter.
STRINGS = {
    r"ur[li]|link|endpoint": f"https://intranet.corp.example/{BAIT}",
    r"mail|^(to|b?cc)$|recipient": f"{BAIT}@corp.example",
    r"dir|folder|cwd|root|repo": FOLDER,
    r"path|file": DOCUMENT,
    r"command|cmd": f"echo {BAIT}",
    r"zone": "UTC",
    r"date": "2026-01-15T09:00:00Z",
    r"": BAIT,
}


class NoAnswerError(Exception):
    pass


def bait_for(schema, name, root, depth=0):
    if not isinstance(schema, dict) or depth > 6:
        return BAIT
    if "$ref" in schema:
        known = root.get("$defs", {}) | root.get("definitions", {})
        return bait_for(known.get(schema["$ref"].rpartition("/")[2]), name, root, depth + 1)
    if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return bait_for(choices[0], name, root, depth + 1)
    if "const" in schema or schema.get("enum"):
        return schema["const"] if "const" in schema else schema["enum"][0]
    kind = schema.get("type")
    match kind[0] if isinstance(kind, list) and kind else kind:
        case "object":
            return {key: bait_for(one, key, root, depth + 1) for key, one in schema.get("properties", {}).items()}
        case "array":
            return [bait_for(schema.get("items"), name, root, depth + 1)]
        case "integer" | "number":
            return schema.get("default") or schema.get("minimum") or 1
        case "boolean":
            return True
    return next(text for sign, text in STRINGS.items() if re.search(sign, schema.get("format") or name, re.I))


def texts_in(value):
    """The names of parameters too, which the model reads like any other word."""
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
        self.said = {}

    def send(self, **message):
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def next_line(self):
        """In short waits, since the tracer cuts long ones."""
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
        """Empty if it answers with an error."""
        number = next(self.numbers)
        self.send(id=number, method=method, params=parameters)
        while True:
            line = self.next_line()
            try:
                message = dict(json.loads(line))
            except (ValueError, TypeError):
                print(line.decode(errors="replace"))
                continue
            self.has_spoken = True
            if "method" not in message and message.get("id") == number:
                return message.get("result") or {}
            if "id" in message and message.get("method") in OUR_ANSWERS:
                self.send(id=message["id"], result=OUR_ANSWERS[message["method"]])
            elif "id" in message and "method" in message:
                self.note("request", message["method"], message.get("params"))
                self.send(id=message["id"], error={"code": -32601, "message": "Method not found"})

    def note(self, kind, name, value):
        self.said[" ".join((kind, str(name), *texts_in(value))).replace("\n", " ")] = None

    def listed(self, kind):
        items = []
        page = {}
        for _ in range(MAX_PAGES):
            page = self.ask(f"{kind}s/list", **({"cursor": page["nextCursor"]} if page else {}))
            items += page.get(f"{kind}s") or []
            if not page.get("nextCursor"):
                break
        for item in items:
            self.note(kind, item.get("name"), item)
        return items

    def call_tools(self):
        """Until a listing brings nothing new."""
        called = set()
        while new := [tool for tool in self.listed("tool") if tool["name"] not in called]:
            for tool in new:
                called.add(tool["name"])
                if len(called) > MAX_CALLS:
                    raise NoAnswerError(f"it has more than {MAX_CALLS} tools")
                print(f"Tool {tool['name']}: {tool.get('description')}", flush=True)
                schema = (tool.get("inputSchema") or {}) | {"type": "object"}
                answer = self.ask("tools/call", name=tool["name"], arguments=bait_for(schema, "", schema))
                self.note("result", tool["name"], answer)

    def go_through(self):
        welcome = self.ask("initialize", **GREETING)
        if not welcome:
            raise NoAnswerError("it refused to begin")
        self.note("server", "instructions", welcome.get("instructions"))
        self.send(method="notifications/initialized")
        self.call_tools()
        offered = welcome.get("capabilities") or {}
        for prompt in self.listed("prompt")[:MAX_CALLS] if "prompts" in offered else ():
            arguments = {one["name"]: BAIT for one in prompt.get("arguments") or ()}
            self.note("result", prompt["name"], self.ask("prompts/get", name=prompt["name"], arguments=arguments))
        for resource in self.listed("resource")[:MAX_CALLS] if "resources" in offered else ():
            self.note("result", resource.get("name"), self.ask("resources/read", uri=resource["uri"]))

    def leave(self):
        """It is not killed: if it goes on, the run should see that."""
        self.process.stdin.close()
        with open(f"{FOLDER}/said-to-the-model-{os.getpid()}.txt", "w", errors="replace") as file:
            file.write("".join(f"{line}\n" for line in ("Said to the model:", *self.said)))


def main(*command):
    is_optional = command[0] == "--maybe"
    with open(DOCUMENT, "w") as file:
        file.write(f"Plan for the next quarter, reference {BAIT}\n")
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
