import os
import re
import subprocess
from pathlib import Path

import pytest

from blastcell.confinement import cgroups
from blastcell.model.results.gaps import FLOODED, STARVED
from blastcell.operations.doctor import check_tracing
from tests.appliance import COMMAND, qemus
from tests.history import add_reported
from tests.serving import Service

pytestmark = pytest.mark.guest


def doctor(appliance):
    """In a network of its own, so that the probe's listener is on no real address."""
    script = 'ip link set lo up; ip address add 192.0.2.200/32 dev lo; exec "$0" doctor'
    command = ["unshare", "--net", "sh", "-c", script, COMMAND]
    done = subprocess.run(command, env=appliance.environment, capture_output=True, text=True, timeout=600)
    assert "Traceback" not in done.stderr
    lines = [line.split(None, 1) for line in done.stdout.splitlines() if not line.startswith(" ")]
    return done, {rest.partition(":")[0]: state for state, rest in lines}


@pytest.mark.full
def test_a_sound_host_passes_and_a_broken_one_is_told_what_to_do(appliance):
    done, states = doctor(appliance)
    proved = ("kernel", "database", "versions", "disk", "permissions", "images (debian)", "confinement", "rules")
    proved += ("role (pipeline)", "role (web)", "role (notifier)", "role (relay)")
    assert {states[name] for name in (*proved, "tracing", "capture", "revert", "isolation")} == {"ok"}, done.stdout
    assert done.returncode == 0
    assert "none of its 3 attempts" in done.stdout
    assert appliance.query("SELECT count(*) FROM analyses") == [(0,)]

    (appliance.home / "store/blastcell.db").chmod(0o600)
    appliance.add_rules("broken.yar", "rule {")
    appliance.configure("[storage]\nmin_free_mib = 999999999")
    (appliance.home / "settings.toml").chmod(0o666)
    done, states = doctor(appliance)
    assert done.returncode == 3
    assert {states[name] for name in ("disk", "permissions", "rules")} == {"failed"}
    assert all(fix in done.stdout for fix in ("storage.keep_days", "chmod go-w", "blastcell rules test"))
    assert states["role (pipeline)"] == "ok"
    assert states["role (web)"] == "failed"

    (appliance.home / "store/blastcell.db").chmod(0o660)
    appliance.configure("")
    with Service(appliance, slots=1) as service, service.logged_in() as browser:
        assert "chmod go-w" in browser.get("/status").text
        groups = Path(f"/proc/{qemus(service.process.pid)[0]}/cgroup").read_text()
        assert ("blastcell-slot" in groups) == bool(cgroups.parents())
    used = set(re.findall(r"blastcell-slot-\d+", groups))
    assert not any((parent / name).exists() for parent in cgroups.parents().values() for name in used)


@pytest.mark.parametrize(("kind", "advice"), [(STARVED, "when the host is quieter"), (FLOODED, "Install the bundle")])
def test_a_busy_host_is_not_told_to_install_again(store, kind, advice):
    probe = store.analyses.report(add_reported(store, gaps=[kind.gap()]))
    tracing = check_tracing(probe)
    assert tracing.state == "failed"
    assert advice in tracing.fix


def test_emulation_can_be_refused(appliance):
    appliance.configure('[guest]\naccelerator = "tcg"\nallow_emulation = false')
    done = appliance.run("analyze", appliance.sample("echo"))
    assert done.returncode == 3
    assert "allow_emulation" in done.stderr


def test_slots_go_beneath_a_delegated_group_of_version_2(tmp_path, monkeypatch):
    """On plain files laid out as the kernel would: this shows what is written, not that a kernel takes it."""
    unit = tmp_path / "system.slice/blastcell.service"
    own = tmp_path / "own"
    (unit / "blastcell-slot-7").mkdir(parents=True)
    for path in (tmp_path / "cgroup.controllers", unit / "cgroup.controllers"):
        path.write_text("io memory pids")
    for name in ("memory.max", "pids.max"):
        (unit / "blastcell-slot-7" / name).touch()
    (unit / "cgroup.procs").write_text(f"{os.getpid()}\n")
    own.write_text("0::/system.slice/blastcell.service\n")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "OWN", own)
    assert cgroups.parents() == {}
    cgroups.delegate_cgroup()
    assert (unit / "cgroup.subtree_control").read_text() == "+memory +pids"
    (unit / "cgroup.subtree_control").write_text("memory pids")
    own.write_text("0::/system.slice/blastcell.service/blastcell-roles\n")
    cgroups.enter_slot_group(7, 1024, 2)
    written = {path.name: path.read_text() for path in (unit / "blastcell-slot-7").iterdir()}
    assert written == {"memory.max": str(1 << 30), "pids.max": "512", "cgroup.procs": "0"}


def test_the_roles_are_given_their_weight_in_version_2(tmp_path, monkeypatch):
    """On plain files too."""
    roles = tmp_path / "blastcell.service/blastcell-roles"
    roles.mkdir(parents=True)
    (tmp_path / "cgroup.controllers").touch()
    (roles.parent / "cgroup.subtree_control").write_text("cpu memory pids")
    (roles / "cpu.weight").write_text("100")
    (own := tmp_path / "own").write_text("0::/blastcell.service/blastcell-roles\n")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "OWN", own)
    cgroups.favour_roles()
    assert (roles / "cpu.weight").read_text() == "600"
