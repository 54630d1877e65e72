"""Building a profile's disk image with mmdebstrap. An image is plain Debian: the agent is not in it."""

import shlex
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from blastcell.config.profiles import PROFILES, Profile, content_key, load_profile, profile_folders
from blastcell.config.settings import Home
from blastcell.config.text import decode_text
from blastcell.guest.cache import Progress, cached, run_tool
from blastcell.guest.debian._downloads import fetch
from blastcell.guest.debian.packages import installed_packages
from blastcell.guest.integrity import require_intact

_RECIPE = "2"  # Raise it when a change to this file changes the image.
# Its own namespaces, so that an interrupted build leaves no process or mount behind.
_CONFINED = ("setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--mount-proc", "--kill-child")
MMDEBSTRAP = (*_CONFINED, "mmdebstrap", "--mode=root", "--dpkgopt=force-unsafe-io")
_BOOT_MODULES = "virtio_pci\\nvirtio_blk\\nvirtio_console\\nvirtio_net\\next4\\n"
_STEPS = {
    "I: running apt-get update": "reading the package lists",
    "I: downloading packages": "downloading the base system",
    "I: installing essential packages": "installing the base system",
    "I: installing remaining packages": "installing the profile's packages",
    "I: cleaning package lists": "cleaning up",
}


def image_folder(home: Home, name: str) -> Path:
    """Return the folder for a profile's image. Its name changes with everything that the image is made from."""
    profile = load_profile(home, name)
    facts = repr((profile.suite, profile.hostname, profile.user, profile.disk_mib, profile.packages, profile.users))
    parts = (folder / part for folder in profile_folders(home, name) for part in ("files", "setup.sh"))
    digests = (download.sha256 for download in profile.downloads)
    return home.images / f"image-{name}-{content_key(_RECIPE, facts, *profile.architectures, *digests, *parts)}"


def ensure_image(home: Home, name: str, mirror: str, progress: Progress) -> Path:
    """Return the folder that holds root.img, vmlinuz, initrd.img and packages.json, once it is verified."""
    folder = cached(image_folder(home, name), partial(_build, home, name, mirror, progress), progress)
    require_intact(folder)
    return folder


def _build(home: Home, name: str, mirror: str, progress: Progress, folder: Path) -> None:
    def report(line: str) -> None:
        for start, step in _STEPS.items():
            if line.startswith(start):
                progress(f"  {step}")

    profile = load_profile(home, name)
    progress(f"Building the {name} guest image (once; it takes a few minutes)")
    root = folder / "root"
    sources = profile_folders(home, name)
    downloads = [fetch(download, home.images) for download in profile.downloads]
    run_tool(
        [*MMDEBSTRAP, *_options(profile, sources, downloads), profile.suite, root, *([mirror] if mirror else [])],
        report,
        {"GUEST_HOSTNAME": profile.hostname, "GUEST_USER": profile.user, "TMPDIR": str(folder), **_scripts(sources)},
    )
    progress("  writing the disk")
    for boot_file in ("vmlinuz", "initrd.img"):
        shutil.copyfile(max((root / "boot").glob(f"{boot_file}-*")), folder / boot_file)
    options = ["-q", "-t", "ext4", "-E", "lazy_itable_init=0,lazy_journal_init=0", "-J", "size=32"]
    run_tool(["mke2fs", *options, "-d", root, folder / "root.img", f"{profile.disk_mib}M"])
    (folder / "packages.json").write_bytes(msgspec.json.encode(installed_packages(root)))
    shutil.rmtree(root)


def _scripts(sources: list[Path]) -> dict[str, str]:
    """Return the setup scripts as variables. mmdebstrap quotes a hook that fails, which would bury the error."""
    scripts = {f"SETUP_{number}": source / "setup.sh" for number, source in enumerate(sources)}
    return {name: decode_text(path.read_bytes()) for name, path in scripts.items() if path.exists()}


def _customise(profile: Profile, sources: list[Path]) -> Iterator[str]:
    """Yield the hooks that copy each layer's files and run its script. Users are added before the last script."""
    for number, source in enumerate(sources):
        if (source / "files").is_dir():
            # An operator's files keep their modes. Ours come from a checkout or a wheel, where modes mean nothing.
            modes = "--no-preserve=mode --dereference" if source.is_relative_to(PROFILES) else ""
            yield f'cp -r {modes} --remove-destination {shlex.quote(f"{source}/files/.")} "$1"'
        for user in profile.users if source == sources[-1] else ():
            groups = f"--groups {','.join(user.groups)}" if user.groups else ""
            yield f'chroot "$1" useradd --create-home --shell {user.shell} {groups} {user.name}'
            yield f'chroot "$1" chown -R {user.name}: /home/{user.name}'
        if (source / "setup.sh").exists():
            yield f'chroot "$1" sh -ec "$SETUP_{number}"'


def _options(profile: Profile, sources: list[Path], downloads: list[Path]) -> list[str]:
    initramfs = '"$1/etc/initramfs-tools"'
    return [
        "--variant=minbase",
        f"--architectures={','.join(('amd64', *profile.architectures))}",
        f"--include={','.join(profile.packages)}",
        "--dpkgopt=path-exclude=/usr/share/man/*",
        "--dpkgopt=path-include=/usr/share/man/man[1-8]",  # Java's packages want the folders.
        "--dpkgopt=path-exclude=/usr/share/locale/*/*",
        f'--essential-hook=mkdir -p {initramfs}/conf.d "$1/usr/share/initramfs-tools/modules.d"',
        f"--essential-hook=printf 'MODULES=list\\nRESUME=none\\n' > {initramfs}/conf.d/virtual",
        f"--essential-hook=printf '{_BOOT_MODULES}' > \"$1/usr/share/initramfs-tools/modules.d/virtual\"",
        *(f'--customize-hook=install -D -t "$1/downloads" {shlex.quote(str(path))}' for path in downloads),
        *(f"--customize-hook={hook}" for hook in _customise(profile, sources)),
        '--customize-hook=rm -rf "$1/downloads"',
        '--customize-hook=rm "$1/etc/dpkg/dpkg.cfg.d/99mmdebstrap"',
    ]
