import time
from functools import partial

from blastcell.config.settings import Home, Limits
from blastcell.slot.slot import Slot
from blastcell.store.store import Store
from tests.appliance import Appliance
from tests.bench.measuring import show, spawner_and_guest, target
from tests.bench.stages import StageTimes
from tests.history import add_invented
from tests.serving import Service

SLOTS = 2
SCRIPT = b"echo hello > /tmp/note\ncat /tmp/note\n"


def time_of(work, *arguments):
    began = time.monotonic()
    work(*arguments)
    return time.monotonic() - began


def bare_restore(spawner, guest, split=None):
    """From nothing until the agent answers. Without `split`, it is libvirt's plain restore."""
    began = time.monotonic()
    with Slot(spawner, guest.machine, Limits(), split=split) as slot:
        slot.agent.handshake(60)
        return time.monotonic() - began


def upload_to_report(client):
    began = time.monotonic()
    report = client.analyze(SCRIPT)
    assert report.verdict == "clean"
    assert report.run.stdout == "hello\n"
    return report.run.seconds.start, time.monotonic() - began


def latency(appliance):
    """a short script through the REST API, with two slots"""
    restores = []
    runs = []
    with spawner_and_guest(appliance) as ours, Service(appliance, SLOTS) as service, service.client() as client:
        stages = StageTimes(service)
        for _ in range(20):
            service.wait_until_warm()
            restores.append(bare_restore(*ours))
            time.sleep(0.3)  # Its guest is being torn down.
            runs.append(upload_to_report(client))
            stages.end_sample()
    restore = show("bare snapshot restore", restores)
    start = show("warm: acceptance to execve", [run[0] for run in runs])
    whole = show("warm: upload to report in hand", [run[1] for run in runs])
    stages.show()
    return [
        target("start against a restore", start / restore, at_most=0.015),
        target("upload to report against a restore", whole / restore, at_most=0.15),
    ]


def fill(folder, count):
    folder.mkdir()
    appliance = Appliance(folder)
    appliance.run("user", "list")  # Makes the store, as the service's account.
    store = Store(Home(appliance.home, appliance.home))
    with store.db.transaction():
        for number in range(1, count + 1):
            add_invented(store, number)
    store.db.shrink()
    return appliance, store.analyses.get(4321).sha256


def history(appliance):
    """the history page and searches, over 10,000 and 100,000 invented analyses"""
    (small, digest), (large, _) = (fill(appliance.folder / str(count), count) for count in (10_000, 100_000))
    queries = [
        "",
        digest,
        "name:sample-4321.",
        "verdict:malicious",
        "rule:cron_job",
        "T1053",
        "domain:host4321.example",
    ]
    queries += [
        "198.51.100.7",
        "path:/etc/passwd",
        "path:.drop-4321",
        'command:"--id 4321"',
        "malicious curl",
        "absent",
    ]
    met = []
    with Service(small, 1) as one, Service(large, 1) as other, one.logged_in() as few, other.logged_in() as many:
        one.wait_until_warm()
        other.wait_until_warm()
        for query in queries:

            def fetch(browser, query=query):
                assert ("No analysis" in browser.get("/analyses", params={"q": query}).text) == (query == "absent")

            times = [(time_of(fetch, few), time_of(fetch, many)) for _ in range(40)]
            label = query[:24] or "history"
            before = show(f"{label}, 10,000", [pair[0] for pair in times])
            after = show(f"{label}, 100,000", [pair[1] for pair in times])
            met.append(target(label, after / before, at_most=2))
        one_word, two_words = (
            show(f"{query}, 100,000", [time_of(partial(many.get, "/analyses", params={"q": query})) for _ in range(40)])
            for query in ("curl", "curl passwd")
        )
        met.append(target("two plain words against one", two_words / one_word, at_most=3))
    return met
