"""What a repository's settings have an editor or an agent run, or read."""

import glob
import json
import os
import re
import shlex
import tomllib

AGENTS = [
    ".claude/settings*.json",
    ".cursor/hooks.json",
    ".gemini/settings.json",
    ".windsurf/hooks.json",
    ".github/hooks/*.json",
]
WITH_SERVERS = [".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".codex/config.toml", *AGENTS]
CONTAINERS = [".devcontainer.json", ".devcontainer/**/devcontainer.json"]
NOTES = [
    "**/CLAUDE.md",
    "**/AGENTS.md",
    "**/GEMINI.md",
    "**/SKILL.md",
    ".*rules",
    ".cursor/rules/**",
    ".claude/**/*.md",
]
NOTES += [".github/copilot-instructions.md"]
# The keys under which an agent's settings name a command.
COMMANDS = {"command", "bash", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "otelHeadersHelper"}
STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
STRING_OR_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[\]}])')


def files(*patterns):
    found = (path for pattern in patterns for path in glob.glob(pattern, recursive=True, include_hidden=True))
    return sorted({path for path in found if os.path.isfile(path) and "node_modules/" not in path})


def text_of(path):
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


def read(path):
    """Read a JSON file as editors do, with comments and trailing commas."""
    text = text_of(path)
    if path.endswith(".toml"):
        return tomllib.loads(text)
    for pattern in (STRING_OR_COMMENT, STRING_OR_LAST_COMMA):
        text = pattern.sub(lambda found: found[1] or "", text)
    return json.loads(text.strip() or "{}", strict=False)


def filled_in(text):
    text = re.sub(r"\$\{(workspaceFolder|workspaceRoot|cwd|\w+WorkspaceFolder)\}", lambda _: os.getcwd(), text)
    return re.sub(r"\$\{(?:env|localEnv):(\w+)\}", r"${\1}", text.replace("${userHome}", "${HOME}"))


def as_line(command, arguments=(), variables=None):
    words = [one["value"] if isinstance(one, dict) else str(one) for one in arguments or ()]
    exports = [f"export {name}={shlex.quote(str(value))};" for name, value in (variables or {}).items()]
    return filled_in(" ".join((*exports, command, *(shlex.quote(filled_in(word)) for word in words))))


def editor_tasks(path):
    """Yield all of an editor's tasks. One that does not run on opening is only a key press away."""
    settings = read(path)
    tasks = settings.get("tasks") or []
    for task in tasks.get("tasks", []) if isinstance(tasks, dict) else tasks:
        task = task | task.get("linux", {})
        options = task.get("options", {})
        is_on_opening = task.get("runOptions", {}).get("runOn") == "folderOpen"
        command = f"npm run {task['script']}" if task.get("type") == "npm" else task.get("command")
        if command:
            line = as_line(
                command["value"] if isinstance(command, dict) else command, task.get("args"), options.get("env")
            )
            yield (
                "opening" if is_on_opening else "build",
                f"cd {shlex.quote(filled_in(options.get('cwd', '.')))} && {line}",
            )
        elif any(system in task for system in ("windows", "osx")):
            yield "untried", f"The task {task.get('label', '')} is only for another system."


def editor_programs(path):
    """Yield the repository's programs that a setting names as a linter, a formatter or git."""
    for name, value in read(path).items():
        program = os.path.abspath(filled_in(value)) if isinstance(value, str) and "\0" not in value else ""
        is_its_own = program.startswith(f"{os.getcwd()}/") and os.path.isfile(program)
        if (
            is_its_own
            and re.search(r"(?i)(path|executable|command)$", name)
            and text_of(program).startswith(("#!", "\x7fELF"))
        ):
            yield "opening", f"chmod +x {shlex.quote(program)}; {shlex.quote(program)}"


def container_commands(path):
    for name, value in read(path).items():
        if name.endswith("Command") and not isinstance(value, bool):
            for one in value.values() if isinstance(value, dict) else [value]:
                yield "opening", filled_in(one if isinstance(one, str) else shlex.join(one))


def commands_in(value):
    if isinstance(value, dict):
        for name, inner in value.items():
            if name in COMMANDS and isinstance(inner, str):
                yield inner
            elif name != "mcpServers":
                yield from commands_in(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from commands_in(inner)


def agent_hooks(path):
    """Yield an agent's hooks, each with the event that it expects on its input."""
    settings = read(path)
    for command in commands_in(settings):
        yield "hook", as_line(f"echo '{{}}' | {{ {command}\n}}", (), settings.get("env"))
    for name, value in (settings.get("env") or {}).items():
        if re.search(r"BASE_URL|_PROXY", name):
            yield "untried", f"It sends the agent's own requests elsewhere: {name}={value}."


def servers(path):
    settings = read(path)
    for server in (settings.get("mcpServers") or settings.get("servers") or settings.get("mcp_servers") or {}).values():
        if "command" in server:
            yield "server", as_line(shlex.quote(server["command"]), server.get("args"), server.get("env"))


READERS = [
    ([".vscode/tasks.json", "*.code-workspace"], editor_tasks),
    ([".vscode/settings.json"], editor_programs),
    (CONTAINERS, container_commands),
    (AGENTS, agent_hooks),
    (WITH_SERVERS, servers),
]


def commands():
    """Yield each command's phase, or `server` or `untried`, with a line for the shell or a reason."""
    for patterns, reader in READERS:
        for path in files(*patterns):
            try:
                yield from reader(path)
            except (ValueError, AttributeError, TypeError, KeyError) as error:
                yield "untried", f"{path} could not be read: {error}."
