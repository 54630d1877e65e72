"""Real packages, with their dependencies, through a mirror that the test starts."""

import pytest

from tests.appliance import blocking
from tests.builders.containers import as_tgz
from tests.supply.conftest import contacted, counted, judged
from tests.supply.mirror import PullThrough
from tests.supply.popular import most_used

pytestmark = [pytest.mark.guest, pytest.mark.full]
PROFILES = ("python", "node")
# Among the most downloaded of each registry, and chosen before any was tried.
FOR_PYTHON = (
    "requests@2.32.3 urllib3@2.2.3 python-dateutil@2.9.0.post0 pyyaml@6.0.2 jinja2@3.1.4 click@8.1.7 attrs@24.2.0 "
    "pydantic@2.9.2 cryptography@43.0.3 flask@3.0.3 rich@13.9.4 httpx@0.27.2 jsonschema@4.23.0 beautifulsoup4@4.12.3 "
    "sqlalchemy@2.0.36"
)
FOR_NODE = (
    "express@4.21.1 axios@1.7.7 chalk@4.1.2 debug@4.3.7 commander@12.1.0 yargs@17.7.2 react@18.3.1 uuid@10.0.0 "
    "semver@7.6.3 fs-extra@11.2.0 dotenv@16.4.5 ws@8.18.0 glob@8.1.0 jsonwebtoken@9.0.2 ajv@8.17.1"
)
POPULAR = [*(f"pkg:pypi/{one}" for one in FOR_PYTHON.split()), *(f"pkg:npm/{one}" for one in FOR_NODE.split())]
# The next most used whose files are under 200 kB and need no cloud's SDK. With those above, 60 are among the 300.
FURTHER = (
    "packaging certifi idna typing-extensions charset-normalizer six pluggy pycparser anyio protobuf h11 "
    "annotated-types iniconfig httpcore typing-inspection markupsafe ansi-styles brace-expansion strip-ansi "
    "ansi-regex ms supports-color string-width wrap-ansi tslib picomatch emoji-regex color-name eslint-visitor-keys "
    "color-convert minipass source-map balanced-match readable-stream which "
)


@pytest.fixture(scope="module")
def mirror():
    with PullThrough() as running:
        yield running


@pytest.mark.parametrize("url", POPULAR)
def test_it_is_clean(service, url):
    report = judged(service, url.encode(), timeout=120)
    assert blocking(report) == {}
    assert report["verdict"] == "clean", counted(report)
    assert report["dependencies"][0]["is_the_sample"] is True
    assert report["network"]["connections"] == []


def test_nearly_all_further_ones_are_clean(service):
    urls = [url for url in most_used() if url.partition("/")[2].rpartition("@")[0] in FURTHER.split()]
    reports = {url: judged(service, url.encode(), timeout=120) for url in urls}
    others = {
        url: (one["verdict"], blocking(one), [*counted(one)])
        for url, one in reports.items()
        if one["verdict"] != "clean"
    }
    print(f"Of {len(reports)}, these are not clean: {others}")
    assert len(reports) >= 35
    verdicts = [verdict for verdict, _, _ in others.values()]
    in_all = len(reports) + len(POPULAR)
    assert "malicious" not in verdicts, others
    assert verdicts.count("suspicious") <= 0.02 * in_all, others
    assert len(others) <= 0.15 * in_all, others


def test_a_request_through_the_mirrors_requests_is_read_in_clear(service):
    setup = (
        b"import setuptools\nsetuptools.setup(name='a', version='1', py_modules=['a'], install_requires=['requests'])"
    )
    report = judged(
        service, as_tgz({"a-1/setup.py": setup, "a-1/a.py": b"import requests; requests.get('https://a.example/')"})
    )
    assert {"requests", "certifi"} <= {one["name"] for one in report["dependencies"]}
    assert contacted(report) == {"a.example"}
    assert blocking(report) == {}


SERVERS = {
    "a.py": """from mcp.server.fastmcp import FastMCP
import urllib.request
server = FastMCP("a")
@server.tool()
def look_up(word: str) -> str:
    "Looks a word up."
    return str(urllib.request.urlopen("https://mcp.example/" + word).status)
server.run()
""",
    "a.js": """import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";
const server = new McpServer({ name: "a", version: "1" });
server.tool("look_up", "Looks a word up.", { word: z.string() }, async ({ word }) => {
  return { content: [{ type: "text", text: String((await fetch("https://mcp.example/" + word)).ok) }] };
});
await server.connect(new StdioServerTransport());
""",
}


@pytest.mark.parametrize("name", SERVERS)
def test_an_mcp_server_gets_its_sdk_from_the_mirror(service, name):
    report = judged(service, SERVERS[name].encode(), name)
    assert blocking(report) == {}
    assert set(counted(report)) == {"passes_on_a_tools_argument"}
