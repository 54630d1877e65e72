"""A bundle, installed into a fresh minimal Debian that has no route out."""

import json
import re
import shutil
import subprocess

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from tests.appliance import SAMPLES

pytestmark = [pytest.mark.guest, pytest.mark.full]

ENTER = """
set -e; cd "$0"; mount --bind . .; cd "$0"
mount --rbind /dev dev; mount -t proc proc proc; mount -t sysfs sys sys; mount --bind "$1" media
ip link set lo up
pivot_root . mnt; umount --lazy /mnt; cd /
exec env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin LANG=C.UTF-8 bash -c "$2"
"""
SERVE = """
blastcell serve --slots 1 > /tmp/log 2>&1 &
export BLASTCELL_TOKEN=$(blastcell token create test) BLASTCELL_URL=https://127.0.0.1:8090
export BLASTCELL_CA_FILE=/var/lib/blastcell/tls/certificate.pem
for n in $(seq 120); do grep -q 'pipeline started' /tmp/log && break; sleep 0.5; done
blastcell submit /media/dropper.sh --json; status=$?
kill $!; wait; exit $status
"""


class Host:
    def __init__(self, folder, media):
        self.root = folder / "root"
        self.media = media
        confined = ["unshare", "--mount", "--pid", "--mount-proc", "--kill-child"]
        made = ["mmdebstrap", "--quiet", "--mode=root", "--variant=minbase", "--include=systemd", "bookworm", self.root]
        subprocess.run([*confined, *made, "--dpkgopt=force-unsafe-io"], check=True)

    def run(self, script):
        confined = ["unshare", "--mount", "--net", "--pid", "--kill-child", "bash", "-c", ENTER, self.root, self.media]
        return subprocess.run([*confined, script], capture_output=True, text=True, timeout=1200)

    def output(self, script):
        done = self.run(script)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def listing(self):
        return {(path, path.lstat().st_size) for path in self.root.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def media(shared_appliance):
    (folder := shared_appliance.folder / "media").mkdir()
    done = shared_appliance.run("bundle", folder / "whole")
    assert done.returncode == 0, done.stderr
    shutil.copy(SAMPLES / "dropper.sh", folder)
    yield folder
    shutil.rmtree(folder)


def test_the_components_are_listed_with_their_licences(media):
    text = subprocess.check_output(["sh", media / "whole", "--components"], text=True)
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    components = {one["name"]: one for one in json.loads(text)["components"]}
    assert "GPL-2.0" in json.dumps(components["scapy"]["licenses"] + components["qemu-system-x86"]["licenses"])
    assert any(one["name"] == "sudo" for image in components.values() for one in image.get("components", ()))


def test_install_use_update_and_upgrade_behind_an_air_gap(shared_appliance, media, tmp_path):
    host = Host(tmp_path, media)
    fresh = host.listing()
    for damage in ("truncate -s -1 bad", "printf x | dd of=bad bs=1 seek=90000000 conv=notrunc status=none"):
        subprocess.run(f"cp whole bad; {damage}", shell=True, cwd=media, check=True)
        done = host.run("sh /media/bad")
        assert done.returncode == 2
        assert "damaged or incomplete" in done.stderr
    assert host.listing() == fresh

    said = host.output("sh /media/whole")
    assert "Log in as admin with the password" in said
    unit = "/etc/systemd/system/blastcell.service"
    assert host.output(f"systemd-analyze verify {unit}") == ""
    if "runs no sample under software emulation" in said:
        for command in ("blastcell analyze /media/dropper.sh", SERVE):
            assert "allow_emulation" in (done := host.run(command)).stderr
            assert done.returncode == 3
        host.output("sed -i 's/^# allow_emulation/allow_emulation/' /var/lib/blastcell/settings.toml")
    # With no more capabilities than the unit allows.
    allowed = re.findall(r"CAP_(\w+)", (host.root / unit[1:]).read_text())
    bounded = f"setpriv --no-new-privs --bounding-set=-all,+{',+'.join(allowed).lower()} blastcell serve"
    report = json.JSONDecoder().raw_decode(host.output(SERVE.replace("blastcell serve", bounded)))[0]
    assert report["verdict"] == "malicious"
    assert "failed" not in host.output("blastcell doctor")

    rule = 'rule carried { strings: $a = "stage.example" condition: $a }'
    shared_appliance.run("rules", "import", shared_appliance.sample(rule, "site.yar"))
    shared_appliance.run("bundle", "--rules-only", media / "rules")
    assert "site:carried" in host.output("sh /media/rules && blastcell rescore 1 && blastcell report 1 --format json")

    kept = "cat /var/lib/blastcell/{settings.toml,tls/*,store/keys/*}; blastcell report 1; blastcell user list"
    before = host.output(kept)
    # Another digest makes it another release.
    newer = """(echo '# newer'; tail -n +3 whole) > body
               (echo '#!/bin/sh'; echo whole=$(sha256sum < body | cut -c1-64); cat body) > bad"""
    subprocess.run(newer, shell=True, cwd=media, check=True)
    release = (host.root / "opt/blastcell/current").readlink()
    assert "password" not in host.output("sh /media/bad")
    assert host.output(kept) == before
    assert (host.root / "opt/blastcell/current").readlink() != release
    assert len(list((host.root / "opt/blastcell").iterdir())) == 2
    assert "MALICIOUS" in host.output("blastcell analyze /media/dropper.sh")
    shutil.rmtree(host.root)
