"""Installing and maintaining a machine through its screen, UEFI with a TPM, and samples without the guest agent."""

import base64
import io
import os
import shutil
import subprocess
import time

import pytest
from PIL import Image, ImageOps

from tests.appliance import SAMPLES, blocking, files, wait_until
from tests.browser import browse, log_in, look, violations
from tests.imported.black_box import SMALL, be_brief, black_box
from tests.serving import Service

pytestmark = [pytest.mark.guest, pytest.mark.full]
MINUTES = 60_000


def picture_of_the_screen(page):
    url = page.evaluate("document.querySelector('canvas').toDataURL()")
    return base64.b64decode(url.partition(",")[2])


def read_the_screen(page):
    """Return the words on a text console. Tesseract reads them best when they are large, and dark on light."""
    picture = Image.open(io.BytesIO(picture_of_the_screen(page))).convert("L")
    enlarged = ImageOps.scale(ImageOps.expand(picture, border=10), 2)
    prepared = io.BytesIO()
    ImageOps.invert(enlarged).save(prepared, "PNG")
    command = ["tesseract", "stdin", "stdout", "--psm", "6"]
    one_thread = {**os.environ, "OMP_THREAD_LIMIT": "1"}
    done = subprocess.run(command, input=prepared.getvalue(), env=one_thread, capture_output=True, check=True)
    return done.stdout.decode()


def await_words(page, words, seconds=600):
    """Wait until the screen shows some words. A machine that boots can look still for a long time."""
    page.wait_for_selector("canvas[data-version]")
    wait_until(lambda: words in read_the_screen(page), seconds, pause=5)


def await_a_still_screen(page, seconds):
    """A cursor blinks, so the screen is still once it shows nothing but pictures that it has shown before."""
    page.wait_for_selector("canvas[data-version]")
    seen = set()
    changed_at = time.monotonic()
    while time.monotonic() - changed_at < seconds:
        if (picture := picture_of_the_screen(page)) not in seen:
            seen.add(picture)
            changed_at = time.monotonic()
        page.wait_for_timeout(300)


def type_a_line(page, line):
    page.click("canvas")
    page.keyboard.type(line)
    page.keyboard.press("Enter")


def take_a_snapshot(page):
    page.click("text=Take snapshot")
    page.wait_for_selector("text=Open for maintenance", timeout=15 * MINUTES)


def installer(folder):
    """Make a CD that boots to a shell, and holds a disk to copy."""
    tree = folder / "cd"
    shutil.copytree(black_box() / "cd", tree)
    subprocess.run(["qemu-img", "convert", "-O", "raw", black_box() / "disk.qcow2", tree / "disk"], check=True)
    options = ["-quiet", "-R", "-b", "boot/eltorito.img", "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table"]
    subprocess.run(["xorrisofs", *options, "-o", folder / "installer.iso", tree], check=True, capture_output=True)
    shutil.rmtree(tree)
    return folder / "installer.iso"


def test_an_admin_installs_from_a_cd_and_an_analyst_takes_over_a_run(appliance):
    be_brief(appliance, "fresh")
    iso = installer(appliance.folder)
    done = appliance.run("guest", "install", "fresh", iso, "--disk-gib", 1, "--firmware", "bios", *SMALL)
    assert done.returncode == 0, done.stderr
    iso.unlink()
    with Service(appliance, slots=1) as service, browse(service.url, expects_failures=True) as page:
        refused = service.report(service.submit("true", profile="fresh"))
        assert "has not passed an acceptance run" in blocking(refused)["not_run"]

        log_in(page, "admin", service.admin_password)
        page.goto("/admin/machines")
        assert "It has no snapshot yet." in page.inner_text(".machine")
        page.click("text=Open for maintenance")
        await_words(page, "Spawning shell")
        look(page, "machine-installing")
        assert violations(page) == []
        type_a_line(page, "mount -r -t iso9660 /dev/sr0 /root; dd if=/root/disk of=/dev/sda bs=65536; sync; reboot -f")
        await_words(page, "free software")
        type_a_line(page, "echo installed here > /etc/motto")
        type_a_line(page, "systemctl is-system-running --wait; tr a-z A-Z < /etc/motto")
        await_words(page, "INSTALLED HERE")
        look(page, "machine-installed")
        take_a_snapshot(page)
        look(page, "machines")
        assert "has passed the acceptance run" in page.inner_text(".machine")
        assert violations(page) == []

        page.click("text=Open for maintenance")
        await_a_still_screen(page, 3)
        type_a_line(page, "echo discarded > /etc/motto")
        await_a_still_screen(page, 3)
        page.click("text=Discard changes")

        page.goto("/")
        assert "fresh" in page.content()
        number = service.submit("cat /etc/motto; sleep 60 > /dev/null 2>&1 &\nsleep 20", profile="fresh")
        page.goto(f"/analyses/{number}")
        page.click("text=Take over the screen", timeout=2 * MINUTES)
        await_a_still_screen(page, 2)
        type_a_line(page, "cp /etc/motto /root/by-hand")
        await_a_still_screen(page, 30)
        look(page, "take-over")
        assert service.state(number)["status"] == "running"
        page.click("text=Finish and report")
        report = service.report(number)
        assert appliance.kept(report, "/root/by-hand") == b"installed here\n"
        page.goto(f"/analyses/{number}")
        look(page, "imported-report")
        audited = {action for (action,) in appliance.query("SELECT action FROM audit")}
        assert {"added a machine", "opened a machine", "took a snapshot", "used the screen"} <= audited

        assert appliance.run("guest", "remove", "fresh", "--yes").returncode == 0
        wait_until(lambda: not service.api.get("/status").json()["pool"]["imported"])


def test_a_blank_machines_firmware_starts_every_time(appliance):
    """A reset in the first milliseconds after power-on hangs SeaBIOS, so one opening would show too little."""
    iso = appliance.folder / "data.iso"
    subprocess.run(["xorrisofs", "-quiet", "-o", iso, SAMPLES / "dropper.sh"], check=True, capture_output=True)
    done = appliance.run("guest", "install", "blank", iso, "--disk-gib", 1, "--firmware", "bios", *SMALL)
    assert done.returncode == 0, done.stderr
    with Service(appliance, slots=1) as service, browse(service.url, expects_failures=True) as page:
        log_in(page, "admin", service.admin_password)
        page.goto("/admin/machines")
        for _ in range(12):
            page.click("text=Open for maintenance", timeout=2 * MINUTES)
            await_words(page, "No bootable device", seconds=90)
            page.click("text=Discard changes")
    assert appliance.run("guest", "remove", "blank", "--yes").returncode == 0


def test_a_vhdx_with_uefi_and_a_tpm_runs_the_dropper_without_an_agent(appliance):
    disk = appliance.folder / "office pc.vhdx"
    subprocess.run(["qemu-img", "convert", "-O", "vhdx", black_box() / "disk.qcow2", disk], check=True)
    disk.chmod(0o600)
    be_brief(appliance, "box")
    done = appliance.run("guest", "import", "box", disk, "--tpm", "--no-agent", *SMALL)
    disk.unlink()
    assert done.returncode == 0, done.stderr
    assert "from a CD, by keystrokes" in done.stdout
    assert "It cannot see: the content of TLS connections, the theft of decoy secrets." in done.stdout

    facts = "ls -d /sys/firmware/efi /dev/tpm0 /sys/bus/pci/drivers/e1000 /sys/bus/pci/drivers/ahci > /root/facts\n"
    script = (SAMPLES / "dropper.sh").read_text() + facts
    report = appliance.analyze(script, "--profile", "box", "--timeout", 20)
    assert (report["verdict"], list(blocking(report))) == ("malicious", ["imported_guest"])
    assert len(appliance.kept(report, "/root/facts").splitlines()) == 4
    assert "/etc/cron.d/cache-update" in files(report)
    assert report["screenshots"]
    assert appliance.run("guest", "remove", "box", "--yes").returncode == 0
