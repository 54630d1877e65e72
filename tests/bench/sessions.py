import time

from e2b import Sandbox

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


def e2b(appliance):
    """creating a sandbox and running a first command, through E2B's SDK and through our own client"""
    rows = {"ours": [], "e2b": []}
    with Service(appliance, 1) as service, service.client() as client:
        urls = {"api_url": f"{service.url}/e2b", "sandbox_url": f"{service.url}/e2b/sandbox", "api_key": service.token}

        def ours():
            session = client.session()
            return session.run("echo ready").stdout, session.close

        def theirs():
            sandbox = Sandbox.create(**urls)
            return sandbox.commands.run("echo ready").stdout, sandbox.kill

        for _ in range(15):
            for name, begin in {"ours": ours, "e2b": theirs}.items():
                service.wait_until_warm()
                time.sleep(0.3)  # A guest is being torn down.
                began = time.monotonic()
                output, end = begin()
                rows[name].append(time.monotonic() - began)
                assert output == "ready\n"
                end()
    own = show("our client: a session and a first command", rows["ours"])
    sdk = show("E2B's SDK: Sandbox.create() and a first command", rows["e2b"])
    return [target("E2B's SDK against our client", sdk / own, at_most=2)]


def findings(appliance):
    """live findings after each command, in a new session and in one that has run 300, beside judging that afresh"""
    command = "echo $RANDOM > /tmp/$RANDOM; ls /tmp | wc -l"
    rows = {(age, scope): [] for age in ("new", "old") for scope in ("session", "command")}
    with Service(appliance, 1) as service, service.client() as client:
        sessions = {"old": client.session(), "new": client.session()}
        for _ in range(300):
            sessions["old"].run(command)
        service.wait_until_warm()
        for session in sessions.values():
            session.run(command)
            session.findings()
        for _ in range(10):
            for (age, scope), row in rows.items():
                number = sessions[age].run(command).id
                row.append(time_of(sessions[age].findings, number if scope == "command" else None))
        report = sessions["old"].close()
        afresh = show("judging the old one afresh", [time_of(client.rescore, report.id) for _ in range(3)])
    medians = {(age, scope): show(f"{age} session: findings of the {scope}", row) for (age, scope), row in rows.items()}
    return [
        target("a command's, old against new", medians["old", "command"] / medians["new", "command"], at_most=2),
        target("the old session's, against judging it afresh", medians["old", "session"] / afresh, at_most=0.2),
    ]
