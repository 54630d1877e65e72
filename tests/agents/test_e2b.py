"""E2B's Python SDKs, as they are published, on real guests."""

import asyncio
import io
import time

import e2b
import e2b_code_interpreter
import pytest
from e2b import AsyncSandbox, FileType, PtySize, Sandbox, SandboxQuery, SandboxState

from tests.agents.conftest import THEFT
from tests.appliance import wait_until

pytestmark = [pytest.mark.guest, pytest.mark.usefixtures("e2b_settings")]


def report_on(client, sandbox):
    sandbox.kill()
    return client.attach(int(sandbox.sandbox_id)).close()


def test_commands_with_streams_input_and_a_terminal(client):
    sandbox = Sandbox.create(envs={"A": "1"}, metadata={"task": "a b&c"})
    commands = sandbox.commands
    assert commands.run("echo $A $B $HOME $PWD", envs={"B": "2"}).stdout == "1 2 /home/user /home/user\n"
    assert commands.run("id -u; pwd", user="root", cwd="/tmp").stdout == "0\n/tmp\n"
    pieces = []
    with pytest.raises(e2b.CommandExitException) as failure:
        commands.run("echo a; sleep 0.5; echo é; echo oops >&2; exit 3", on_stdout=pieces.append)
    assert pieces == ["a\n", "é\n"]
    assert failure.value.exit_code == 3
    assert failure.value.stderr == "oops\n"
    with pytest.raises(e2b.InvalidArgumentException, match="No such file"):
        commands.run("true", cwd="/nowhere")

    cat = commands.run("cat", background=True, stdin=True)
    assert [(one.pid, one.args[-1]) for one in commands.list()] == [(cat.pid, "cat")]
    assert commands.run(f"cat /proc/{cat.pid}/comm").stdout in ("cat\n", "bash\n")
    cat.disconnect()
    again = commands.connect(cat.pid)
    commands.send_stdin(cat.pid, "in ")
    commands.stream_input(cat.pid, ["three ", b"parts"])
    commands.close_stdin(cat.pid)
    assert again.wait().stdout == "in three parts"
    assert commands.kill(commands.run("sleep 60", background=True).pid) is True
    assert commands.kill(cat.pid) is False

    terminal = sandbox.pty.create(PtySize(rows=24, cols=80))
    sandbox.pty.resize(terminal.pid, PtySize(rows=30, cols=99))
    sandbox.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    shown = []
    terminal.wait(on_pty=shown.append)
    assert b"30 99" in b"".join(shown)

    (listed,) = Sandbox.list(SandboxQuery(metadata={"task": "a b&c"})).next_items()
    assert listed.sandbox_id == sandbox.sandbox_id
    assert Sandbox.list(SandboxQuery(metadata={"task": "another"})).next_items() == []
    report = report_on(client, sandbox)
    assert report.verdict == "clean"
    assert sandbox.is_running() is False
    assert sandbox.kill() is False
    with pytest.raises(e2b.SandboxNotRunningException, match=f"analysis {report.id}"):
        commands.run("true")


def test_files_and_watching_them(client):
    sandbox = Sandbox.create()
    files = sandbox.files
    blob = bytes(range(256)) * 8192
    assert files.write("a/é.txt", "text").path == "/home/user/a/é.txt"
    files.write("/home/user/blob", io.BytesIO(blob), gzip=True)
    files.write_files([{"path": "a/b/one", "data": "1"}, {"path": "/tmp/two", "data": b""}])
    assert files.read("~/a/é.txt") == "text"
    assert files.read("blob", format="bytes") == blob
    assert [(one.path, one.type) for one in files.list("a", depth=2)] == [
        ("/home/user/a/b", FileType.DIR),
        ("/home/user/a/b/one", FileType.FILE),
        ("/home/user/a/é.txt", FileType.FILE),
    ]
    assert files.get_info("blob").size == len(blob)
    assert files.get_info("blob").permissions == "-rw-r--r--"
    with pytest.raises(e2b.FileNotFoundException):
        files.read("absent")
    with pytest.raises(e2b.FileNotFoundException):
        files.watch_dir("absent")

    assert files.make_dir("watched/inner") is True
    assert files.make_dir("watched") is False
    watch = files.watch_dir("watched", recursive=True)
    sandbox.commands.run("echo x > watched/inner/new")
    assert files.rename("watched/inner/new", "elsewhere/moved").name == "moved"
    files.remove("watched/inner")
    assert [(event.type.value, event.name) for event in watch.get_new_events()] == [
        ("create", "inner/new"),
        ("write", "inner/new"),
        ("rename", "inner/new"),
        ("remove", "inner"),
    ]
    assert watch.get_new_events() == []
    assert files.exists("watched/inner") is False
    assert report_on(client, sandbox).verdict == "clean"


def test_the_interpreter_keeps_its_state_and_is_traced(client):
    sandbox = e2b_code_interpreter.Sandbox.create("base")
    assert sandbox.run_code("x = 6\nprint('out')").logs.stdout == ["out\n"]
    assert sandbox.run_code("x * 7").text == "42"
    assert sandbox.run_code("import os; os.environ['A']", envs={"A": "1"}).text == "'1'"
    failed = sandbox.run_code("1 / 0")
    assert failed.error.name == "ZeroDivisionError"
    assert "1 / 0" in failed.error.traceback
    assert failed.execution_count == 4
    with pytest.raises(e2b.TimeoutException):
        sandbox.run_code("import time; time.sleep(600)", timeout=1)
    assert sandbox.run_code("x").text == "6"

    other = sandbox.create_code_context(cwd="/tmp")
    assert sandbox.run_code("import os; 'x' in dir(), os.getcwd()", context=other).text == "(False, '/tmp')"
    sandbox.remove_code_context(other)
    assert [one.id for one in sandbox.list_code_contexts()] == ["python"]
    with pytest.raises(e2b.SandboxException, match="does not support the language r"):
        sandbox.run_code("1", language="r")
    assert client.attach(int(sandbox.sandbox_id)).findings().verdict == "clean"

    sandbox.run_code(f"import os; os.system('{THEFT}')")
    report = report_on(client, sandbox)
    assert report.verdict == "malicious"
    assert [one.path for one in report.network.leaks] == ["/root/.aws/credentials"]


def test_time_limits_and_pausing(client):
    sandbox = Sandbox.create(timeout=600)
    with pytest.raises(e2b.TimeoutException):
        sandbox.commands.run("sleep 60", timeout=1)
    sandbox.commands.run("echo kept > /dev/shm/note")
    assert sandbox.pause() is True
    assert sandbox.pause() is False
    assert sandbox.is_running() is False
    assert [one.state for one in Sandbox.list(SandboxQuery(state=[SandboxState.PAUSED])).next_items()] == ["paused"]
    again = Sandbox.connect(sandbox.sandbox_id, timeout=900)
    assert again.commands.run("cat /dev/shm/note").stdout == "kept\n"
    assert again.get_info().end_at.timestamp() == pytest.approx(time.time() + 900, abs=30)
    again.set_timeout(1)
    wait_until(lambda: not again.is_running(), pause=0.2)
    assert "time limit" in client.attach(int(sandbox.sandbox_id)).info().note


def test_what_is_not_supported_or_not_allowed_says_so(service):
    with pytest.raises(e2b.SandboxException, match="does not support choosing the CPUs"):
        Sandbox.create(cpu_count=8)
    with pytest.raises(e2b.SandboxException, match="no profile named absent"):
        Sandbox.create("absent")
    with pytest.raises(Exception, match="does not support POST /volumes"):
        e2b.Volume.create("a")
    with pytest.raises(e2b.AuthenticationException):
        Sandbox.create(api_key="bc_wrong")

    token = service.new_token("agent")
    with Sandbox.create(api_key=token) as sandbox:
        with pytest.raises(e2b.SandboxNotFoundException):
            Sandbox.connect(sandbox.sandbox_id)
        with pytest.raises(e2b.SandboxException, match=r"does not support GET /sandboxes/.*/metrics"):
            sandbox.get_metrics()
        own = {"E2b-Sandbox-Id": sandbox.sandbox_id, "X-Access-Token": sandbox.traffic_access_token}
        with service.api_for("none") as api:
            health = f"{service.url}/e2b/sandbox/health"
            assert api.get(health, headers=own).status_code == 204
            assert api.get(health, headers=own | {"E2b-Sandbox-Id": "1"}).status_code == 401
            assert api.get(f"{service.url}/e2b/v2/sandboxes", headers=own).status_code == 401


@pytest.mark.full
def test_snapshots_forks_and_sleeping_when_due(client):
    sandbox = Sandbox.create(timeout=600, lifecycle={"on_timeout": "pause", "auto_resume": True})
    sandbox.files.write("note", "saved")
    assert sandbox.commands.run("sudo -n id -u").stdout == "0\n"
    snapshot = sandbox.create_snapshot("ready")
    assert [one.snapshot_id for one in sandbox.list_snapshots().next_items()] == ["ready"]
    assert e2b.Template.exists("ready") is True
    (fork,) = sandbox.fork()
    assert fork.files.read("note") == "saved"
    assert Sandbox.create(snapshot.snapshot_id).files.read("note") == "saved"
    assert Sandbox.delete_snapshot("ready") is True
    assert Sandbox.delete_snapshot("ready") is False
    sandbox.set_timeout(1)
    wait_until(lambda: sandbox.get_info().state == SandboxState.PAUSED, pause=0.2)
    assert sandbox.files.read("note") == "saved"
    assert sandbox.get_info().state == SandboxState.RUNNING
    sandbox.pause()
    assert sandbox.connect().commands.run("sleep 7; echo after a silence").stdout == "after a silence\n"


@pytest.mark.full
def test_the_asynchronous_sdk():
    async def use():
        async with await AsyncSandbox.create(allow_internet_access=False) as sandbox:
            events = asyncio.Queue()
            watch = await sandbox.files.watch_dir("/tmp", events.put_nowait)
            results = await asyncio.gather(*(sandbox.commands.run(f"echo {n} | tee /tmp/new") for n in range(30)))
            first = await asyncio.wait_for(events.get(), 30)
            await watch.stop()
            return [result.stdout for result in results], first.name

    assert asyncio.run(use()) == ([f"{n}\n" for n in range(30)], "new")
