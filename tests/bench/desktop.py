import io
import sys
import time

from PIL import Image

from blastcell.config.settings import Limits
from blastcell.network.internet.authority import new_authority
from blastcell.slot.slot import Slot
from tests.appliance import wait_until
from tests.bench.measuring import show, spawner_and_guest, target
from tests.serving import Service

ROUNDS = 3
TEAL = (0, 128, 128)
PAGE = b"<!doctype html><title>Notice</title><body bgcolor=teal><h1>Your parcel is waiting</h1><p>It came today.</p>"
# The same browser with the same flags. It is given the page on its command line, which is the quickest way.
COLD = """
sed -i 's|--no-startup-window|--start-maximized file:///tmp/page.html|' /usr/local/lib/desktop/serve
systemctl stop browser
sync; echo 3 > /proc/sys/vm/drop_caches
"""


def shows_the_page(picture):
    return Image.open(picture).getpixel((640, 500)) == TEAL


def cold_browser(spawner, guest):
    with Slot(spawner, guest.machine, Limits()) as slot:
        slot.agent.handshake(60)
        guest.backend.provision(slot.agent, guest.profile, Limits(), new_authority().certificate)
        slot.agent.put("/tmp/page.html", io.BytesIO(PAGE), 0o644, 0)
        slot.agent.shell(COLD, 120)
        began = time.monotonic()
        slot.agent.shell("systemctl start browser", 60)

        def is_shown():
            while slot.agent.receive(0.1):
                pass
            return (picture := slot.new_picture()) and shows_the_page(picture)

        wait_until(is_shown, 600, 0.3)
        return time.monotonic() - began


def warm_slot(service):
    """From acceptance, to the first screenshot that has the page on it."""
    report = service.report(service.submit(PAGE, "page.html"))
    for one in report["screenshots"]:
        png = service.api.get(f"/analyses/{report['id']}/screenshots/{one['sha256']}").content
        if shows_the_page(io.BytesIO(png)):
            return report["run"]["seconds"]["start"] + one["seconds"]
    sys.exit("No screenshot shows the page.")


def first_screenshot(appliance):
    """a page on a warm desktop slot, and in a browser that starts cold in the same guest"""
    appliance.configure("[service]\nwarm = { desktop = 1 }")
    cold = []
    warm = []
    with spawner_and_guest(appliance, "desktop") as ours, Service(appliance, slots=1) as service:
        for _ in range(ROUNDS):
            wait_until(lambda: service.api.get("/status").json()["pool"]["warm"]["desktop"], 300, 1)
            cold.append(cold_browser(*ours))
            time.sleep(1)  # Its guest is being torn down.
            warm.append(warm_slot(service))
    from_cold = show("cold browser: start to the page on the screen", cold)
    from_warm = show("warm slot: acceptance to a screenshot of the page", warm)
    return [target("first screenshot against a cold browser", from_warm / from_cold, at_most=0.2)]
