import contextlib
import os
import signal
from pathlib import Path
from typing import get_args

import pytest

from blastcell.config.settings import Home, Settings
from blastcell.confinement.jobs import Jails, memory_file
from blastcell.confinement.spawner import Spawner
from blastcell.model.errors import ApplianceError
from blastcell.model.rules import Catalogue, Compile, Compiled
from tests.appliance import descendants, is_alive, wait_until

pytestmark = pytest.mark.root


@pytest.fixture
def waiting_child(tmp_path):
    with contextlib.closing(Spawner(Home(tmp_path, tmp_path), Settings())) as spawner:
        jails = Jails(spawner, 1)
        jails.prepare({"scoring": 1})
        (pid,) = wait_until(lambda: [pid for pid, name in descendants(spawner.pid).items() if name == "bc-scoring"])
        wait_until(lambda: "Uid:\t0" not in Path(f"/proc/{pid}/status").read_text())
        yield jails, pid


def test_a_child_has_no_root_no_network_and_no_view_of_the_host(waiting_child, tmp_path):
    _, pid = waiting_child
    assert "NoNewPrivs:\t1" in Path(f"/proc/{pid}/status").read_text()
    interfaces = Path(f"/proc/{pid}/net/dev").read_text().splitlines()[2:]
    assert [line.partition(":")[0].strip() for line in interfaces] == ["lo"]
    assert Path(f"/proc/{pid}/net/route").read_text().splitlines()[1:] == []
    assert Path(f"/proc/{pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink()
    assert not Path(f"/proc/{pid}/root{tmp_path}").exists()
    assert not Path(f"/proc/{pid}/root/etc/shadow").exists()
    targets = [str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir()]
    assert [target[:7] for target in targets if target != "/dev/null"] == ["socket:"]


def test_a_child_that_hangs_is_ended_from_outside(waiting_child):
    jails, pid = waiting_child
    os.kill(pid, signal.SIGSTOP)
    with contextlib.ExitStack() as opened:
        outputs = [opened.enter_context(memory_file()) for _ in get_args(Compiled)]
        with pytest.raises(ApplianceError, match="did not finish within 1 s"):
            jails.run("scoring", Compile(()), Catalogue, None, outputs)
        wait_until(lambda: not is_alive(pid), 5)
        assert jails.run("scoring", Compile(()), Catalogue, None, outputs) == Catalogue()
