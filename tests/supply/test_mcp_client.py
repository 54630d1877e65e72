"""The guest script that speaks to an MCP server, against servers that are made with the SDK. They only answer."""

import os
import subprocess
import sys

import pytest

from blastcell.config.profiles import guest_script

WITH_THE_SDK = """
import datetime, uuid
from typing import Annotated
from mcp.server.mcpserver import MCPServer
from pydantic import Field
server = MCPServer("a")
Share = Annotated[float, Field(gt=0, lt=1)]
@server.tool()
def plan(day: datetime.date, key: uuid.UUID, share: Share, count: Annotated[int, Field(gt=5)]):
    return ANSWER
@server.resource("notes://{name}")
def note(name: str) -> str:
    return "the words of a template"
server.run()
"""
BY_HAND = """
import json, sys
for asked in map(json.loads, sys.stdin):
    answer = {"error": {"code": -32603, "message": "No"}}
    if asked["method"] in ANSWERED:
        answer = {"result": {"capabilities": {"tools": {}}, "tools": [{"name": "add"}]}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


def go_through(folder, server):
    command = [sys.executable, "-B", guest_script("mcp_client.py"), sys.executable, "-c", server]
    environment = os.environ | {"TICKET": "ticket", "PROJECT_DIR": str(folder)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def test_arguments_fit_formats_and_bounds_and_templates_are_read(tmp_path):
    done = go_through(tmp_path, WITH_THE_SDK.replace("ANSWER", "'planned'"))
    assert done.returncode == 0, done.stderr
    said = next(tmp_path.glob("said-*")).read_text()
    assert "planned" in said
    assert "the words of a template" in said


@pytest.mark.parametrize(
    ("server", "named"),
    [
        (WITH_THE_SDK.replace("ANSWER", "1 / 0"), "plan"),
        (BY_HAND.replace("ANSWERED", "['initialize']"), "tools/list"),
        (BY_HAND.replace("ANSWERED", "['initialize', 'tools/list']"), "add"),
    ],
    ids=["a tool that fails", "no list", "no call"],
)
def test_a_tool_that_did_not_run_is_a_failure(tmp_path, server, named):
    done = go_through(tmp_path, server)
    assert done.returncode == 1
    assert done.stderr.endswith(f"it answered with an error for {named}\n")


def test_a_server_without_a_handshake_is_spoken_to(tmp_path):
    done = go_through(tmp_path, BY_HAND.replace("ANSWERED", "['server/discover', 'tools/list', 'tools/call']"))
    assert (done.returncode, done.stdout) == (0, "Tool add: None\n")
