"""Taking in the files of a check. Nothing works on them here."""

import pytest

from tests.web.conftest import Site

CHECK = "/api/v1/checks/1"


@pytest.fixture
def api(site):
    client = site.api()
    assert client.post("/api/v1/checks", json={"name": "stick"}).status_code == 201
    return client


def send(client, path, content=b"Notes."):
    return client.put(f"{CHECK}/files", query_string={"path": path}, data=content)


def test_a_file_may_be_sent_again_but_not_replaced(api):
    assert [send(api, "a", content).status_code for content in (b"One.", b"One.", b"Two.")] == [204, 204, 409]
    assert api.get(CHECK).json["files"] == 1


def test_a_check_closes_only_with_all_its_files_and_then_takes_no_more(api):
    send(api, "a")
    assert api.post(f"{CHECK}/close", json={"files": 2}).status_code == 409
    assert api.post(f"{CHECK}/close", json={"files": 1}).json["status"] == "running"
    assert send(api, "b").status_code == 409
    assert api.get(f"{CHECK}/receipt").status_code == 409


def test_a_check_that_was_stopped_is_a_no_go_even_if_all_so_far_was_clean(api):
    send(api, "empty", b"")
    stopped = api.post(f"{CHECK}/cancel").json
    assert (stopped["go"], stopped["results"]) == (False, {"clean": 1})
    assert api.get(f"{CHECK}/receipt").data.startswith(b"%PDF")


def test_only_its_operator_or_an_admin_can_change_a_check(site, api):
    other = site.api(name="other")
    assert send(other, "a").status_code == 403
    assert other.post(f"{CHECK}/cancel").status_code == 403
    assert site.api("admin").post(f"{CHECK}/cancel").status_code == 200


def test_the_limit_on_size_counts_all_files_and_is_named(tmp_path):
    api = Site(tmp_path, "[check]\nmax_gib = 0.001\n").api()
    api.post("/api/v1/checks", json={})
    assert send(api, "a", bytes(1 << 20)).status_code == 204
    for size in (1 << 20, 2 << 20):
        assert "check.max_gib" in send(api, "b", bytes(size)).json["error"]["message"]
