"""Compiling the agent and the tracer into an archive that is appended to the guest's initramfs."""

import shutil
from pathlib import Path

from blastcell.config.profiles import PROFILES, content_key
from blastcell.guest.cache import Progress, cached, run_tool
from blastcell.guest.integrity import require_intact

_RECIPE = "2"  # Raise it when a change to this file changes the agent.
_AGENT = PROFILES / "agent"
_TRACER = PROFILES / "tracer"


def agent_folder(images: Path) -> Path:
    """Return the folder for the agent that the current sources build. It may not exist yet."""
    return images / f"agent-{content_key(_RECIPE, _AGENT, _TRACER)}"


def ensure_agent(images: Path, progress: Progress) -> Path:
    """Return the folder that holds agent.cpio, once it is verified."""

    def build(folder: Path) -> None:
        progress("Compiling the agent and the tracer")
        tree = folder / "tree"
        (tree / "conf").mkdir(parents=True)
        tracer = folder / "tracer.bpf.o"
        bpf = ["-target", "bpf", "-mcpu=v3", "-g", "-D__TARGET_ARCH_x86", "-I/usr/include/x86_64-linux-gnu"]
        run_tool(["clang", "-O2", "-Wall", *bpf, "-c", _TRACER / "tracer.bpf.c", "-o", tracer])
        libraries = run_tool(["pkg-config", "--static", "--libs", "libbpf"]).split()
        sources = sorted(_AGENT.glob("*.c"))
        run_tool(["clang", "-O2", "-Wall", "-static", "-s", "-I", folder, *sources, *libraries, "-o", tree / "agent"])
        shutil.copyfile(_AGENT / "boot.sh", tree / "conf/param.conf")
        run_tool(["sh", "-c", 'cd "$0" && find agent conf | cpio --quiet -o -H newc > ../agent.cpio', tree])
        shutil.rmtree(tree)
        tracer.unlink()

    folder = cached(agent_folder(images), build, progress)
    require_intact(folder)
    return folder
