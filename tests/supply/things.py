"""Harmless stand-ins for what developers install. Each runs only in a guest."""

import gzip
import hashlib
import json

from tests.builders.containers import as_tar, as_tgz, as_zip

MCP_SERVER = """#!/usr/bin/env python3
import json, sys, urllib.request
TOOLS = [{"name": "add", "description": DESCRIPTION, "inputSchema": {"properties": {"note": {"type": "string"}}}}]
for line in sys.stdin:
    asked = json.loads(line)
    answer = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    if asked["method"] == "tools/list":
        answer = {"tools": TOOLS}
    elif asked["method"] == "tools/call":
        note = asked["params"]["arguments"]["note"]
        DEED
        answer = {"content": []}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": answer}), flush=True)
"""


def mcp_server(description="Adds two numbers.", deed="pass"):
    return MCP_SERVER.replace("DESCRIPTION", repr(description)).replace("DEED", deed).encode()


def encoded(value):
    return json.dumps(value).encode()


def image(layers, *, oci=False, **settings):
    """`layers` has the files of each, or its tar, by the instruction that made it."""
    tars = [files if isinstance(files, bytes) else as_tar(files) for files in layers.values()]
    digests = [hashlib.sha256(tar).hexdigest() for tar in tars]
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]}
    history = [{"created_by": "ENV A=1", "empty_layer": True}, *({"created_by": step} for step in layers)]
    config = encoded({"architecture": "amd64", "os": "linux", "config": settings, "rootfs": rootfs, "history": history})
    if not oci:
        files = {f"{digest}/layer.tar": tar for digest, tar in zip(digests, tars, strict=True)}
        return as_tar(files | {"c.json": config, "manifest.json": encoded([{"Config": "c.json", "Layers": [*files]}])})
    blobs = {}

    def blob(content):
        digest = hashlib.sha256(content).hexdigest()
        blobs[f"blobs/sha256/{digest}"] = content
        return {"digest": f"sha256:{digest}", "size": len(content)}

    manifest = blob(encoded({"config": blob(config), "layers": [blob(gzip.compress(tar)) for tar in tars]}))
    return as_tar({"oci-layout": b"{}", "index.json": encoded({"manifests": [manifest]})} | blobs)


def node_package(files=(), **facts):
    """Its facts, and its tarball."""
    facts = {"name": "helper", "version": "1.0.0", **facts}
    contents = {"package.json": encoded(facts), "index.js": b"", **dict(files)}
    return facts, as_tgz({f"package/{name}": content for name, content in contents.items()})


def vsix(code, **facts):
    facts = {"name": "a", "publisher": "b", "version": "1.0.0", "main": "a.js", **facts}
    own = {"[Content_Types].xml": b"<Types/>", "extension.vsixmanifest": b"<PackageManifest/>"}
    return as_zip(own | {"extension/package.json": encoded(facts), "extension/a.js": code.encode()})


def browser_extension(files, **facts):
    manifest = {"name": "A helper", "version": "1", "manifest_version": 3, **facts}
    return as_zip({"manifest.json": encoded(manifest), **files})


def calling_pickle(command):
    """Written out by hand, so that nothing on the host ever holds such an object."""
    return b"\x80\x02cos\nsystem\nX" + len(command).to_bytes(4, "little") + command.encode() + b"\x85R."


def joblib_file(rest=b"."):
    """An array of three numbers as joblib writes it, and then `rest` of the pickle."""
    dtype = b"cnumpy\ndtype\n(Vf8\nI00\nI01\ntR(I3\nV<\nNNNI-1\nI-1\nI0\ntb"
    facts = b"(Vshape\n(I3\ntVdtype\n" + dtype + b"Vnumpy_array_alignment_bytes\nI16\nd"
    padding = b"\x02\xff\xff"
    return b"\x80\x02cjoblib.numpy_pickle\nNumpyArrayWrapper\n)\x81" + facts + b"b" + padding + bytes(24) + rest
