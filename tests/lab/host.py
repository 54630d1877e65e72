"""A lab: an emulated Debian host in which KVM, systemd, cgroup v2 and AppArmor all work. It has no network card.

QEMU's emulator offers AMD-V, so this needs no KVM itself. It shows that things work, and nothing about their speed.
"""

import base64
import re
import shutil
import socket
import subprocess
import time

from blastcell.guest.debian.image import MMDEBSTRAP

PACKAGES = "linux-image-amd64,initramfs-tools,systemd-sysv,udev,kmod,apparmor"
ARGUMENTS = (
    "root=/dev/vda rw quiet console=ttyS0 mitigations=off norandmaps tsc=reliable no_timer_check cryptomgr.notests"
)
MEMORY_MIB = 6144
HOST_FILES = ("vmlinuz", "initrd.img", "root.img", "media.img")
FILES = {
    "etc/initramfs-tools/conf.d/lab": "MODULES=list\nRESUME=none\n",
    "usr/share/initramfs-tools/modules.d/lab": "virtio_pci\nvirtio_blk\nvirtio_console\next4\n",
    "etc/fstab": "/dev/vdb /media ext4 ro 0 0\n",
    "etc/systemd/system/lab-shell.service": """
        [Service]
        ExecStart=/bin/bash -c 'exec <> /dev/virtio-ports/shell >&0 2>&0; echo "=booted 0="; exec bash'
        Restart=always
        RestartSec=2
        [Install]
        WantedBy=multi-user.target
    """,
}


def make_disk(folder, disk, size):
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-E", "nodiscard", "-d", folder, disk, size], check=True)


def build_host(folder, suite, media):
    """Write a new host's kernel and disks to a folder. The files of the folder `media` are in its /media."""
    root = folder / "root"
    files = folder / "files"
    for name, text in FILES.items():
        (files / name).parent.mkdir(parents=True, exist_ok=True)
        (files / name).write_text(text)
    options = [
        "--quiet",
        "--variant=minbase",
        f"--include={PACKAGES}",
        f'--essential-hook=cp -r {files}/. "$1"',
        '--customize-hook=chroot "$1" systemctl --quiet enable lab-shell',
    ]
    subprocess.run([*MMDEBSTRAP, *options, suite, root], check=True, umask=0o022)
    for name in ("vmlinuz", "initrd.img"):
        shutil.copyfile(max((root / "boot").glob(f"{name}-*")), folder / name)
    make_disk(root, folder / "root.img", "20G")
    shutil.rmtree(root)
    make_disk(media, folder / "media.img", "4G")


def copy_host(source, target):
    target.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "--sparse=always", *(source / name for name in HOST_FILES), target], check=True)


class Lab:
    """The running host whose files are in a folder. Leaving it removes its disks."""

    def __init__(self, folder):
        self.folder = folder
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(folder / "shell"))
            listener.listen()
            listener.settimeout(60)
            self._qemu = subprocess.Popen(self._command(), cwd=folder, stdin=subprocess.DEVNULL)
            self._shell = listener.accept()[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._qemu.kill()
        self._qemu.wait()
        self._shell.close()
        for disk in self.folder.glob("*.img"):
            disk.unlink()

    def _command(self):
        options = f"""
            -accel tcg -cpu EPYC,+svm,+npt -smp 1 -m {MEMORY_MIB} -nic none -display none -monitor none
            -kernel vmlinuz -initrd initrd.img -serial file:console.log
            -drive file=root.img,format=raw,if=virtio,cache=unsafe
            -drive file=media.img,format=raw,if=virtio,readonly=on
            -device virtio-serial -chardev socket,id=shell,path=shell -device virtserialport,chardev=shell,name=shell
        """
        return ["setpriv", "--pdeathsig=KILL", "qemu-system-x86_64", *options.split(), "-append", ARGUMENTS]

    def _read_until(self, word, seconds):
        """Return the number that comes with that word, and all that came before it."""
        deadline = time.monotonic() + seconds
        said = ""
        while not (end := re.search(rf"={word} (\d+)=\n", said)):
            self._shell.settimeout(max(0.1, deadline - time.monotonic()))
            try:
                piece = self._shell.recv(65536)
            except TimeoutError:
                piece = b""
            assert piece, f"The lab fell silent after: {said}\n{(self.folder / 'console.log').read_text()[-2000:]}"
            said += piece.decode(errors="replace")
        return int(end[1]), said[: end.start()]

    def wait_for_boot(self):
        self._read_until("booted", 600)

    def power_off(self):
        self._shell.sendall(b"systemctl poweroff\n")
        self._qemu.wait(600)

    def run(self, script, seconds=3600):
        """As root. Return its exit status, and its output and errors together.

        An upgrade takes most of half an hour here, and longer beside another test. The limit is only to end a hang.
        """
        encoded = base64.b64encode(script.encode()).decode()
        line = (
            f'echo {encoded} | base64 -d > /run/job; bash -e /run/job < /dev/null 2>&1 | cat; echo "=done $PIPESTATUS="'
        )
        self._shell.sendall(f"{line}\n".encode())
        return self._read_until("done", seconds)

    def output(self, script):
        began = time.monotonic()
        status, said = self.run(script)
        with (self.folder / "commands.log").open("a") as log:
            log.write(f"$ {script}\n{said[:3000]}[{status}, {time.monotonic() - began:.0f} s]\n")
        assert status == 0, said + self.run("journalctl -u blastcell -n 30 -o cat")[1]
        return said
