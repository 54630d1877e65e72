"""An MCP server that is a single file. It is spoken to over its input and output, as an assistant would."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from blastcell.model.evidence import PHASE_PLANNER, CommandNote
from blastcell.model.intake import Identity
from blastcell.platforms._linux.node import NODE, NODE_MODULE
from blastcell.platforms._linux.python import PYTHON
from blastcell.platforms._packages.package import planner
from blastcell.platforms.kind import Kind, Sign, Start

_INTERPRETED_BY = {kind.name: kind for kind in (PYTHON, NODE, NODE_MODULE)}
_WITH_AN_SDK = re.compile(
    rb"(?m)^[ \t]*(from|import) mcp\.server\b|^[ \t]*from fastmcp import .*FastMCP"
    rb"|[\"']@modelcontextprotocol/(sdk/)?server\b|[\"']fastmcp[\"']"
)
_READS_ITS_INPUT = re.compile(rb"sys\.stdin|process\.stdin|\binput\(\)|readline\.createInterface")


@dataclass(frozen=True, kw_only=True)
class _Server(Kind):
    sign: Sign | None = "started"
    argv: tuple[str, ...] = planner("mcp_steps.py")
    guest_scripts: tuple[str, ...] = ("steps.py", "mcp_steps.py", "mcp_client.py", "mcp_decoys.py")
    calls_tools: bool = True
    languages: tuple[str, ...]  # the kinds whose scripts it claims
    needs_an_sdk: bool = False

    def refines(self, identity: Identity, script: bytes) -> Identity | None:
        if identity.launcher not in self.languages:
            return None
        speaks_by_itself = b"tools/list" in script and b"tools/call" in script and _READS_ITS_INPUT.search(script)
        if not (_WITH_AN_SDK.search(script) or (speaks_by_itself and not self.needs_an_sdk)):
            return None
        return replace(identity, type=f"MCP server ({identity.type})", launcher=self.name, entry=identity.launcher)

    def _interpreter(self, identity: Identity) -> Kind | None:
        """Return the kind that interprets the server, or None if the server is a program that starts by itself."""
        return _INTERPRETED_BY.get(identity.entry or (self.languages[0] if self.profile else ""))

    def file_name(self, name: str, identity: Identity) -> str:
        interpreter = self._interpreter(identity)
        is_named_as_the_sdk = name.removesuffix(".py") in ("mcp", "fastmcp")
        return (interpreter or Kind(name="")).file_name("server.py" if is_named_as_the_sdk else name, identity)

    def first_command(self, start: Start) -> CommandNote:
        interpreter = self._interpreter(start.identity)
        before = (*start.env, *interpreter.argv, *start.identity.flags) if interpreter else ()
        argv = (*self.argv, str(len(start.attached)), *start.attached, *before, start.path, *start.args)
        return CommandNote("listing", argv, start.path, role=PHASE_PLANNER, check="succeeds")


MCP_PYTHON = _Server(
    name="mcp-python", profile="python", languages=(PYTHON.name,), needs_an_sdk=True, ecosystems=("pypi",)
)
MCP_NODE = _Server(name="mcp-node", profile="node", languages=(NODE.name, NODE_MODULE.name), ecosystems=("npm",))
MCP = _Server(name="mcp", languages=(PYTHON.name,))
