"""What a Python package, a repository or a script says that it needs. Nothing of it is run to learn that."""

import ast
import configparser
import email
import re
import tomllib

from fetching import files_in, script_text
from pip._vendor.packaging.requirements import InvalidRequirement, Requirement

DECLARING = (
    r"([^/]+/)?(METADATA|PKG-INFO|pyproject\.toml|setup\.(py|cfg)|requirements\.txt|(src/)?[^/]+-info/requires\.txt)"
)


def of_setup_script(text):
    """List the requirements that a setup.py writes out as a literal list."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.keyword) and node.arg in ("install_requires", "setup_requires"):
            yield from (one.value for one in getattr(node.value, "elts", ()) if isinstance(one, ast.Constant))


def declared(name, text):
    if name.endswith(("METADATA", "PKG-INFO")):
        return email.message_from_string(text).get_all("Requires-Dist", [])
    if name.endswith(".toml"):
        project = tomllib.loads(text)
        return project.get("build-system", {}).get("requires", []) + project.get("project", {}).get("dependencies", [])
    if name.endswith(".py"):
        return list(of_setup_script(text))
    if name.endswith(".cfg"):
        (settings := configparser.RawConfigParser(strict=False)).read_string(text)
        return settings.get("options", "install_requires", fallback="").splitlines()
    return [re.sub(r"\s+(#|--|\\).*", "", line) for line in f"\n{text}".partition("\n[")[0].splitlines()]


def of_script(text):
    """List the requirements in a script's inline metadata, and the SDK that an MCP server imports."""
    block = re.search(r"(?m)^# /// script$((?:\n#.*)+?)\n# ///$", text)
    listed = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", []) if block else []
    uses_the_first_sdk = "mcp.server.fastmcp" in text  # The second has no such module.
    return (
        listed + re.findall(r"(?m)^(?:from|import) ((?:fast)?mcp)\b", text) + (["mcp<2"] if uses_the_first_sdk else [])
    )


def requirements(path):
    """Yield each requirement, whatever its marker says."""
    lines = of_script(script_text(path))
    declaring = files_in(path, r"[^/]+\.dist-info/METADATA" if path.endswith(".whl") else DECLARING)
    has_metadata = any(name.endswith("PKG-INFO") for name in declaring)
    for name, text in declaring.items():
        if not (has_metadata and name.endswith("requirements.txt")):  # In a package, that is for its developers.
            try:
                lines += declared(name, text)
            except (ValueError, SyntaxError, configparser.Error):
                continue
    for line in lines:
        try:
            yield Requirement(str(line).strip())
        except InvalidRequirement:
            continue
