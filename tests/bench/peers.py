"""gVisor, beside our guest. It has no target: it runs on the bare CPU, and an emulated guest does not."""

import subprocess
import time

from tests.appliance import compile_sample
from tests.bench.measuring import show
from tests.bench.service import SCRIPT, time_of, upload_to_report
from tests.bench.tracing import ROUNDS, timed, untraced_and_traced
from tests.serving import Service


def under_gvisor(folder, argv, *, traced):
    """It sees this host's files through an overlay in memory, and has no network."""
    log = folder / "strace.log"
    options = [f"--root={folder / 'runsc'}", "--network=none", "--ignore-cgroups"]
    options += ["--strace", f"--debug-log={log}"] if traced else []
    began = time.monotonic()
    subprocess.run(["runsc", *options, "do", *argv], check=True, stdout=subprocess.DEVNULL, timeout=600)
    seconds = time.monotonic() - began
    if traced:
        assert b" E read(" in log.read_bytes()
        log.unlink()
    return seconds


def gvisor(appliance):
    """a tenth of our loop, and our short script, under gVisor and in our guest"""
    folder = appliance.folder
    program = compile_sample("loop", folder, "-static")
    program.chmod(0o755)  # It is run only inside the two sandboxes.
    loop = ("read", str(ROUNDS // 10))  # In a virtual machine, gVisor takes over a minute for the whole.
    times = {}

    def take_turn(label, seconds):
        times.setdefault(label, []).append(seconds)

    with untraced_and_traced(appliance, program) as (bare, traced):
        for _ in range(5):
            take_turn("loop: gVisor, with its start", under_gvisor(folder, [program, *loop], traced=False))
            take_turn("loop: gVisor with --strace", under_gvisor(folder, [program, *loop], traced=True))
            take_turn("loop: our guest, untraced", timed(bare, "/loop", *loop)[0])
            take_turn("loop: our guest, traced", timed(traced, "/loop", *loop)[0])
    script = ["/bin/sh", "-c", SCRIPT.decode()]
    with Service(appliance) as service, service.client() as client:
        for _ in range(7):
            service.wait_until_warm()
            take_turn("script: gVisor, start to exit", under_gvisor(folder, script, traced=False))
            take_turn("script: gVisor with --strace", under_gvisor(folder, script, traced=True))
            take_turn("script: ours, warm, upload to report", time_of(upload_to_report, client))
    theirs, theirs_traced, ours, ours_traced, *_ = [show(label, seconds) for label, seconds in times.items()]
    print(f"  tracing the loop costs gVisor {theirs_traced / theirs:.2f} times, and us {ours_traced / ours:.2f}")
    how = "is emulated" if bare.machine.accelerator == "tcg" else "runs under KVM"
    print(f"  gVisor runs on the bare CPU, with its ptrace platform. Our guest {how}.")
    return []
