import time

from tests.bench.measuring import show, spawner_and_guest, target
from tests.bench.service import bare_restore, time_of, upload_to_report
from tests.serving import Service


def sessions(appliance):
    """opening, pausing and resuming a session, beside a warm analysis and a bare restore"""
    rows = {name: [] for name in ("restore", "analysis", "ready", "open", "command", "pause", "resume")}
    with spawner_and_guest(appliance) as ours, Service(appliance, 1) as service, service.client() as client:

        def settle():
            service.wait_until_warm()
            time.sleep(0.3)  # A guest is being torn down.

        for _ in range(15):
            settle()
            rows["restore"].append(bare_restore(*ours))
            settle()
            rows["analysis"].append(upload_to_report(client)[0])
            settle()
            began = time.monotonic()
            with client.session() as session:
                rows["open"].append(time.monotonic() - began)
                rows["ready"].append(session.info().ready_seconds)
                settle()
                rows["command"].append(time_of(session.run, "echo kept > /tmp/note"))
                rows["pause"].append(time_of(session.pause))
                settle()
                rows["resume"].append(time_of(session.resume))
                assert session.run("cat /tmp/note").stdout == "kept\n"
    restore = show("bare snapshot restore", rows["restore"])
    analysis = show("warm analysis: acceptance to execve", rows["analysis"])
    ready = show("session: acceptance to ready", rows["ready"])
    show("session: opening, as the client waits", rows["open"])
    show("session: a first command, as the client waits", rows["command"])
    show("session: pausing, as the client waits", rows["pause"])
    resume = show("session: resuming, as the client waits", rows["resume"])
    return [
        target("ready against a warm analysis's start", ready / analysis, at_most=1),
        target("resuming against a restore", resume / restore, at_most=1.5),
    ]
