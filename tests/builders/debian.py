"""A fresh, minimal Debian in a folder, to install into."""

import shutil
import subprocess

from blastcell.guest.debian.image import MMDEBSTRAP

ENTER = """
set -e; cd "$0"; mount --bind . .; cd "$0"
mount --rbind /dev dev; mount -t proc proc proc; mount -t sysfs sys sys; mount --bind "$1" media
[ "$3" ] || ip link set lo up
pivot_root . mnt; umount --lazy /mnt; cd /
exec env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin LANG=C.UTF-8 bash -c "$2"
"""


class Debian:
    """The folder `media` is its /media. Unless it is `online`, it has no route out."""

    def __init__(self, folder, suite, media, *, online=False):
        self.root = folder / "root"
        self._media = media
        self._online = online
        subprocess.run([*MMDEBSTRAP, "--quiet", "--variant=minbase", "--include=systemd", suite, self.root], check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.root)

    def run(self, script):
        confined = ["unshare", "--mount", "--pid", "--kill-child", *([] if self._online else ["--net"])]
        command = [*confined, "bash", "-c", ENTER, self.root, self._media, script, "online" if self._online else ""]
        return subprocess.run(command, capture_output=True, text=True, timeout=1800)

    def output(self, script):
        done = self.run(script)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def listing(self):
        return {(path, path.lstat().st_size) for path in self.root.rglob("*") if not path.is_dir()}
