import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from blastcell.model.errors import BadInputError
from blastcell.model.machine import Machine
from blastcell.service._scheduling.sizing import default_pool_size
from tests.web.conftest import Site, submit


def stored(site):
    return len(list(site.store.home.store.glob("analyses/*")))


def test_a_person_goes_ahead_of_bulk_jobs(site):
    api = site.api()
    for priority in ("low", "normal", "normal", "high"):
        submit(api, priority=priority)
    submit(site.browser(), path="/analyses")
    assert [api.get(f"/api/v1/analyses/{n}").json["position"] for n in range(1, 6)] == [5, 3, 4, 2, 1]
    assert [site.backend.queue.claim().id for _ in range(5)] == [5, 4, 2, 3, 1]


def test_each_analysis_is_claimed_once(site):
    submit(site.api(), *(b"echo %d" % n for n in range(40)))
    with ThreadPoolExecutor(8) as threads:
        claimed = [one.id for one in threads.map(lambda _: site.backend.queue.claim(), range(60)) if one]
    assert sorted(claimed) == list(range(1, 41))


def test_a_full_queue_refuses_the_whole_request_but_not_a_person(tmp_path):
    site = Site(tmp_path, "[queue]\nsize = 3")
    api = site.api()
    assert [item["id"] for item in submit(api, b"a", b"b").json["items"]] == [1, 2]
    full = submit(api, b"c", b"d")
    assert full.status_code == 429
    assert full.headers["Retry-After"] == "10"
    assert full.json["error"]["code"] == "queue_full"
    assert stored(site) == 2
    assert [submit(api).status_code, submit(site.browser(), path="/analyses").status_code] == [202, 303]


def test_an_idempotency_key_gives_the_same_analyses(site):
    key = {"Idempotency-Key": "k"}
    api = site.api()
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda _: submit(site.api(), b"a", b"b", headers=key).json["items"], range(4)))
    assert {tuple(item["id"] for item in items) for items in answers} == {(1, 2)}
    assert submit(api, b"a", b"c", headers=key).status_code == 409
    assert stored(site) == 2
    assert submit(site.api("analyst", "other"), b"a", b"b", headers=key).json["id"] == 3


def test_reuse_needs_the_same_options(site):
    api = site.api()
    assert [submit(api, **fields).json["id"] for fields in ({}, {"reuse": 1}, {"reuse": 1, "timeout": 5})] == [1, 1, 2]
    api.post("/api/v1/analyses/1/cancel")
    assert submit(api, reuse=1).json["id"] == 3


@pytest.mark.parametrize(
    ("contents", "fields", "status", "cause"),
    [
        ([b"a", b""], {}, 400, "a.sh is empty"),
        ([bytes((1 << 20) + 1)], {}, 413, "limits.sample_mib"),
        ([b"a"] * 101, {}, 400, "file"),
        ([b"a"], {"timeout": "soon"}, 400, "timeout"),
        ([b"a"], {"timout": 5}, 400, "timout: Unknown"),
        ([b"a"], {"user": "nobody"}, 400, "root, user"),
        ([b"a"], {"profile": "../x"}, 400, "no profile"),
        ([b"a"], {"args": "a\0"}, 400, "args"),
        ([b"a"], {"file": "@not-a-file"}, 400, "file"),
    ],
)
def test_bad_input_names_its_cause_and_stores_nothing(tmp_path, contents, fields, status, cause):
    site = Site(tmp_path, "[limits]\nsample_mib = 1")
    answer = submit(site.api(), *contents, **fields)
    assert answer.status_code == status
    assert stored(site) == 0
    assert cause in answer.json["error"]["message"]


def test_every_state_has_a_deadline(site, monkeypatch):
    api = site.api()
    queue = site.backend.queue
    now = time.time()
    submit(api, b"a", b"b")
    running = queue.claim()
    assert queue.expire() == []
    monkeypatch.setattr(time, "time", lambda: now + 3600)
    assert queue.expire() == [1]
    assert queue.still_runs(running) is False
    monkeypatch.setattr(time, "time", lambda: now + 90_000)
    assert queue.expire() == [2]
    assert "queue.wait_seconds" in api.get("/api/v1/analyses/2").json["error"]
    assert "It is failed" in api.get("/api/v1/analyses/2/report").json["error"]["message"]


def test_time_spent_switched_off_is_not_waiting(site, monkeypatch):
    submit(site.api())
    later = time.time() + 90_000
    monkeypatch.setattr(time, "time", lambda: later)
    site.backend.queue.recover()
    assert site.backend.queue.expire() == []


def test_the_pool_follows_memory():
    machine = Machine("image", "agent", None, "kvm", 512, 1, 1024)
    hosts = (24_000, 8192, 512_000, 1024)
    assert [default_pool_size(machine, memory_mib) for memory_mib in hosts] == [31, 8, 64, 1]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("[queue]\nsize = 0", "queue.size"),
        ('[service]\nlisten = "80"', "service.listen"),
        ("[queue]\nsise = 1", "sise"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, key):
    with pytest.raises(BadInputError, match=key):
        Site(tmp_path, text)


@pytest.mark.parametrize("wait", ["61", "1e308", "9" * 30])
def test_a_wait_past_the_limit_ends_at_the_limit(site, monkeypatch, wait):
    monkeypatch.setattr("blastcell.web._inputs.MAX_WAIT", 0.1)
    api = site.api()
    number = submit(api).json["id"]
    assert api.get(f"/api/v1/analyses/{number}?wait={wait}").json["status"] == "queued"
