"""Lists the steps of trying a source repository: opening it, using git in it, installing it and building it.

repository_steps.py ARCHIVE      how to unpack it
repository_steps.py --unpacked   the rest
"""

import configparser
import os
import re
import shlex
import sys

import repository_settings as settings
from repository_settings import files, read, text_of
from steps import PIP, emit, fetched, install_for_node, install_for_python, list_again, script_command

LOCATION = os.path.abspath("repository")
NPM_SCRIPTS = {
    "install": ("preinstall", "install", "postinstall", "prepare"),
    "build": ("prebuild", "build", "postbuild"),
}
# The first whose file is there.
BUILDS = {
    "configure": "sh configure && make",
    "[Mm]akefile": "make",
    "GNUmakefile": "make",
    "CMakeLists.txt": "cmake -S . -B build && cmake --build build",
    "build.sh": "bash build.sh",
}
INSTALLERS = ["install.sh", "setup.sh", "bootstrap.sh"]
NO_TOOLS_FOR = [
    "Cargo.toml",
    "go.mod",
    "pom.xml",
    "build.gradle*",
    "*.sln",
    "*.csproj",
    "Rakefile",
    "Gemfile",
    "meson.build",
]
NO_TOOLS_FOR += ["composer.json", "*.xcodeproj/project.pbxproj", "configure.ac", "BUILD.bazel", "[Jj]ustfile"]
NOT_SOURCE = re.compile(r"(?i)\.(exe|dll|scr|com|lnk|msi|hta|vb[se]|wsf|jse|jar|iso|zip|rar|7z|doc[mx]?|xls[mx]?|one)$")
# At its top, someone may open these with a double click.
LURES = re.compile(r"(?i)[^/]+\.(bat|cmd|ps1|url|pdf|rtf)")
LURES_UNLESS_FOR_NODE = re.compile(r"(?i)[^/]+\.(js|html?)")
GIT_KEYS = re.compile(
    r"(?i)fsmonitor|sshcommand|pager|editor|askpass|external|textconv|clean|smudge|process|helper|driver"
)


def shell(line):
    """Return the command that runs a line in a shell, with the environment that its tools would provide."""
    here = os.getcwd()
    path = f"PATH={here}/node_modules/.bin:{os.environ['PATH']}"
    return ["/usr/bin/env", "-C", here, path, f"CLAUDE_PROJECT_DIR={here}", "/bin/bash", "-c", line]


def run(phase, line):
    if phase == "untried":
        emit(untried=line)
    elif phase == "server":
        emit(phase="opening", argv=script_command("mcp_client.py", *shell(line)), role="starter", check="passes")
    else:
        emit(phase=phase, argv=shell(line), check="passes" if phase in ("install", "build") else "loads")


def git_commands():
    """Yield each git hook, and each command that git's settings name. An archive may have lost a hook's mode."""
    config = configparser.RawConfigParser(strict=False, allow_no_value=True)
    config.read_string("\n".join(line.strip() for path in files(".git/config") for line in text_of(path).splitlines()))
    folders = [".git/hooks", ".githooks", ".husky", config.get("core", "hookspath", fallback=".git/hooks")]
    for hook in files(*(f"{folder}/[a-z]*" for folder in folders)):
        if "." not in os.path.basename(hook):
            yield "hook", f"chmod +x {shlex.quote(hook)}; {shlex.quote(os.path.abspath(hook))} < /dev/null"
    for section in config.sections():
        for key, value in config.items(section):
            command = re.sub(r'\\(.)|"', r"\1", value or "")
            is_a_command = GIT_KEYS.fullmatch(key) and key != "helper" and command not in ("", "true", "false")
            if is_a_command or command.startswith("!"):
                yield "hook", f"echo | {{ {command.removeprefix('!')}\n}}"
    for path in files(".pre-commit-config.yaml"):
        for entry in re.findall(r"(?m)^\s*(?:- )?entry:\s*(['\"]?)([^|>\s].*)\1\s*$", text_of(path)):
            yield "hook", entry[1]


def npm_scripts():
    return (read("package.json").get("scripts") or {}) if files("package.json") else {}


def builds():
    scripts = npm_scripts()
    yield from ((phase, scripts[name]) for phase, names in NPM_SCRIPTS.items() for name in names if name in scripts)
    yield from (("install", f"bash {path}") for path in files(*INSTALLERS))
    yield from [("build", line) for pattern, line in BUILDS.items() if files(pattern)][:1]
    if others := files(*NO_TOOLS_FOR):
        yield "untried", f"The guest has no tools for {', '.join(others)}."


def entry_points():
    """Yield the scripts at the repository's top, which its README would have a newcomer start."""
    if "start" in npm_scripts():
        yield "entry point", npm_scripts()["start"]
    for path in files("*"):
        text = text_of(path)
        if path in (*INSTALLERS, *BUILDS, "setup.py"):
            continue
        if text.startswith("#!"):
            yield "entry point", f"chmod +x ./{shlex.quote(path)}; ./{shlex.quote(path)}"
        elif path.endswith(".sh") or (path.endswith(".py") and "__main__" in text):
            yield "entry point", f"{'bash' if path.endswith('.sh') else 'python3'} ./{shlex.quote(path)}"


def missing():
    facts = read("package.json") if files("package.json") else {}
    has_them = fetched("npm/node_modules") or os.path.isdir("node_modules")
    yield from () if has_them else (*facts.get("dependencies", ()), *facts.get("devDependencies", ()))
    for path in () if fetched("pypi") else files("requirements.txt"):
        yield from re.findall(r"(?m)^\w[\w.-]*", text_of(path))


def is_not_source(path):
    is_a_lure = LURES.fullmatch(path) or (LURES_UNLESS_FOR_NODE.fullmatch(path) and not files("package.json"))
    with open(path, "rb") as file:
        return bool(is_a_lure or NOT_SOURCE.search(path)) or file.read(4) == b"\x7fELF"


def keep_notes():
    """Keep the files that an agent reads on opening a repository, to be scanned like an MCP server's descriptions."""
    lines = [f"{path} {line}" for path in files(*settings.NOTES) for line in text_of(path).split("\n") if line]
    with open(f"{LOCATION}-notes-for-the-model.txt", "w") as file:
        file.write("".join(f"{line}\n" for line in ("Notes for the model:", *lines)))


def after():
    names = [name for name in os.listdir(LOCATION) if name != "__MACOSX"]
    is_wrapped = len(names) == 1 and not names[0].startswith(".") and os.path.isdir(f"{LOCATION}/{names[0]}")
    os.chdir(f"{LOCATION}/{names[0]}" if is_wrapped else LOCATION)
    keep_notes()
    if programs := [path for path in files("**") if not path.startswith(".git/") and is_not_source(path)]:
        emit(untried=f"It also holds {', '.join(programs[:5])}. Choose the launcher unpack to try such files.")
    for name in missing():
        emit(missing=name)
    install_for_python(check="passes")
    install_for_node(os.getcwd(), check="passes")
    opening = [*settings.commands(), *(("opening", f". ./{path}") for path in files(".envrc"))]
    for phase, line in dict.fromkeys((*opening, *git_commands(), *builds())):
        run(phase, line)
    if files("setup.py") or any("[build-system]" in text_of(path) for path in files("pyproject.toml")):
        emit(phase="install", argv=[*PIP, os.getcwd()], role="tool", check="passes")
    for phase, line in entry_points():
        run(phase, line)


def before(archive, *_):
    os.makedirs(LOCATION)
    with open(archive, "rb") as file:
        is_a_zip = file.read(2) == b"PK"
    argv = (
        ["/usr/bin/unzip", "-qo", archive, "-d", LOCATION]
        if is_a_zip
        else ["/usr/bin/tar", "-xof", archive, "-C", LOCATION]
    )
    emit(phase="install", argv=argv, role="tool", check="succeeds")
    list_again("--unpacked")


if sys.argv[1] == "--unpacked":
    after()
else:
    before(*sys.argv[1:])
