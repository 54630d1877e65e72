"""Building a profile's disk image with mmdebstrap. An image is plain Debian: the agent is not in it."""

import hashlib
import shlex
import shutil
from functools import partial
from pathlib import Path

from blastcell.config._profiles import Profile, content_key, load_profile, profile_folder
from blastcell.guest._cache import Progress, cached, run_tool

_RECIPE = "1"  # Raise it when a change to this file changes the image.
_BOOT_MODULES = "virtio_pci\\nvirtio_blk\\nvirtio_console\\nvirtio_net\\next4\\n"
_STEPS = {
    "I: running apt-get update": "reading the package lists",
    "I: downloading packages": "downloading the base system",
    "I: installing essential packages": "installing the base system",
    "I: installing remaining packages": "installing the profile's packages",
    "I: cleaning package lists": "cleaning up",
}


def image_folder(images: Path, name: str) -> Path:
    profile, source = load_profile(name), profile_folder(name)
    facts = repr((profile.suite, profile.hostname, profile.user, profile.disk_mib, profile.packages))
    return images / f"image-{name}-{content_key(_RECIPE, facts, source / 'files', source / 'setup.sh')}"


def ensure_image(images: Path, name: str, mirror: str, progress: Progress) -> Path:
    """Return the folder that holds root.img, vmlinuz, initrd.img and the image's digest."""
    return cached(image_folder(images, name), partial(_build, name, mirror, progress), progress)


def _build(name: str, mirror: str, progress: Progress, folder: Path) -> None:
    def report(line: str) -> None:
        for start, step in _STEPS.items():
            if line.startswith(start):
                progress(f"  {step}")

    profile = load_profile(name)
    progress(f"Building the {name} guest image (once; it takes a few minutes)")
    root = folder / "root"
    # Its own namespaces, so that an interrupted build leaves no process or mount behind.
    confined = ["setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--mount-proc", "--kill-child"]
    run_tool(
        [*confined, *_mmdebstrap(profile, profile_folder(name)), profile.suite, root, *([mirror] if mirror else [])],
        report,
        {"GUEST_HOSTNAME": profile.hostname, "GUEST_USER": profile.user, "TMPDIR": str(folder)},
    )
    progress("  writing the disk")
    for boot_file in ("vmlinuz", "initrd.img"):
        shutil.copyfile(max((root / "boot").glob(f"{boot_file}-*")), folder / boot_file)
    options = ["-q", "-t", "ext4", "-E", "lazy_itable_init=0,lazy_journal_init=0", "-J", "size=32"]
    run_tool(["mke2fs", *options, "-d", root, folder / "root.img", f"{profile.disk_mib}M"])
    shutil.rmtree(root)
    with (folder / "root.img").open("rb") as disk:
        (folder / "digest").write_text(hashlib.file_digest(disk, "sha256").hexdigest())


def _mmdebstrap(profile: Profile, source: Path) -> list[str]:
    files, setup = shlex.quote(f"{source}/files/."), shlex.quote(str(source / "setup.sh"))
    initramfs = '"$1/etc/initramfs-tools"'
    return [
        "mmdebstrap",
        "--mode=root",
        "--variant=minbase",
        "--architectures=amd64",
        f"--include={','.join(profile.packages)}",
        "--dpkgopt=force-unsafe-io",
        "--dpkgopt=path-exclude=/usr/share/man/*",
        "--dpkgopt=path-exclude=/usr/share/locale/*/*",
        f'--essential-hook=mkdir -p {initramfs}/conf.d "$1/usr/share/initramfs-tools/modules.d"',
        f"--essential-hook=printf 'MODULES=list\\nRESUME=none\\n' > {initramfs}/conf.d/virtual",
        f"--essential-hook=printf '{_BOOT_MODULES}' > \"$1/usr/share/initramfs-tools/modules.d/virtual\"",
        f'--customize-hook=cp -r --no-preserve=mode --remove-destination {files} "$1"',
        f'--customize-hook=chroot "$1" sh < {setup}',
        '--customize-hook=rm "$1/etc/dpkg/dpkg.cfg.d/99mmdebstrap"',
    ]
