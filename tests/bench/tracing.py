import contextlib
import time
from pathlib import Path

from blastcell.behaviour._records import records
from blastcell.config._settings import Limits
from blastcell.model._frames import HEARTBEAT, FrameType
from blastcell.model._trace import Kind
from blastcell.slot._slot import Slot
from tests.appliance import compile_sample, descendants, files
from tests.bench.measuring import show, spawner_and_guest, target

ROUNDS = 100_000  # of three calls each


def timed(slot, *argv):
    """By the host's clock, from the request until the last event has arrived."""
    slot.resume()
    slot.agent.confirm(slot.agent.begin(Limits()), "begin", 60)
    began = time.monotonic()
    stream = slot.agent.run(argv, {})
    chunks = []
    lost = 0
    while (frame := slot.agent.receive(600)).type != FrameType.EXITED:
        if frame.type == FrameType.EVENTS:
            chunks.append(frame.payload)
        elif frame.type == FrameType.HEARTBEAT:
            lost = HEARTBEAT.unpack(frame.payload)[2]
    seconds = time.monotonic() - began
    assert frame.stream == stream
    assert frame.payload == bytes(4)
    slot.pause()
    seen = sum(record.kind == Kind.ACCESS for chunk in chunks for record in records(chunk))
    return seconds, lost + max(0, ROUNDS - seen)


def overhead(appliance):
    """300,000 calls of an open/read/close loop"""
    program = compile_sample("loop", appliance.folder, "-static")
    loop = ("/loop", "read", str(ROUNDS))
    with (
        spawner_and_guest(appliance) as (spawner, guest),
        Slot(spawner, guest.machine, Limits()) as bare,
        Slot(spawner, guest.machine, Limits()) as traced,
    ):
        bare.agent.confirm(bare.agent.detach(), "detach", 60)
        for slot in (bare, traced):
            with program.open("rb") as content:
                slot.agent.confirm(slot.agent.put("/loop", content, 0o755, 0), "upload", 60)
            slot.pause()
        pairs = [(timed(bare, *loop), timed(traced, *loop)) for _ in range(7)]
        short = ("/loop", "read", str(ROUNDS // 10))  # The whole loop would take minutes under strace.
        plain_short = [timed(bare, *short)[0] for _ in range(3)]
        under_strace = timed(bare, "/usr/bin/strace", "-f", "-o", "/dev/null", *short)[0]
    untraced = show("untraced (no eBPF program attached)", [plain[0] for plain, _ in pairs])
    ours = show("our tracer, streamed to the host", [ours[0] for _, ours in pairs])
    slowdown = show("a tenth of the loop, under strace -f", [under_strace]) / show("the same, untraced", plain_short)
    print(f"  strace -f takes {slowdown:.0f} times untraced")
    return [
        target("our tracer against untraced", ours / untraced, at_most=3),
        target("events lost", sum(ours[1] for _, ours in pairs), at_most=0),
    ]


def peak_kib(pid):
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return 0


def scaling(appliance):
    """judging a run of 30,000 calls and one of 300,000, by `blastcell rescore`"""
    program = compile_sample("loop", appliance.folder, "-static")
    reports = [appliance.analyze(program, "--", "read", rounds) for rounds in (ROUNDS // 10, ROUNDS)]
    assert all(report["verdict"] == "clean" and "/tmp/marker" in files(report) for report in reports)
    idle = appliance.analyze(program, "--", "read", 0)
    times = {report["id"]: [] for report in (idle, *reports)}
    peak = 0
    for _ in range(5):
        for number, seconds in times.items():
            began = time.monotonic()
            rescore = appliance.start("rescore", number)
            while rescore.poll() is None:
                peak = max(peak, *map(peak_kib, [rescore.pid, *descendants(rescore.pid)]))
                time.sleep(0.02)
            seconds.append(time.monotonic() - began)
            assert "clean (0) -> clean (0)" in rescore.communicate()[0]
    labels = ("no calls (the command's fixed cost)", "30,000 calls", "300,000 calls")
    fixed, small, large = (show(label, seconds) for label, seconds in zip(labels, times.values(), strict=True))
    print(f"  without the fixed cost, ten times the events take {(large - fixed) / (small - fixed):.1f} times as long")
    return [
        target("time for ten times the events", large / small, at_most=12),
        target("peak memory of any one process, MB", peak * 1024 / 1e6, at_most=500),
    ]
