import contextlib
import hashlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from blastcell.model.display import defang, refang
from blastcell.model.errors import BadInputError
from blastcell.model.results.documents import Link
from blastcell.model.results.report import Connection, FileActivity, Network, Process
from blastcell.store.history.query import FIELDS, SearchTerm, parse, quoted
from blastcell.store.history.search import search
from tests.history import add_invented, add_reported
from tests.web.conftest import TESTER, Site, submit


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def history(site):
    for number in range(1, 8):
        add_invented(site.store, number)
    return site


def found(site, query):
    return [analysis.id for analysis in search(site.store.db, query, 50)[0]]


@pytest.mark.parametrize(
    "query",
    [
        "name:SAMPLE-3.",
        "domain:cdn.host3.example",
        "domain:HOST3[.]example.",
        "host3(dot)example",
        "hxxp[://]cdn.host3[.]example/3",
        "\ufeff 198[.]51[.]100[.]3\u00a0\r\n",
        "ip: 198.51.100.3",
        "path:/tmp/.drop-3",
        "command:\u201c--id 3\u201d",
        "T1053 malicious drop-3",
        "rule:cron_job technique:t1053.003 name:-3. by:ci status:done",
        'indicator:"hxxp://cdn[.]host3[.]example/3"',
    ],
)
def test_finding_one_analysis(history, query):
    assert found(history, query) == [3]


def test_hashes_in_any_case(history):
    analysis = history.store.analyses.get(2)
    queries = (analysis.md5, analysis.sha1.upper(), f"SHA256: {analysis.sha256}")
    assert [found(history, query) for query in queries] == [[2]] * 3


def test_words_must_all_match_and_stay_text(history):
    assert found(history, "verdict:malicious") == [6, 3]
    for query in ("name:sample path:nowhere", "sample NOT", "sam*", "'OR'1'='1", "path:sample-3", "%%%"):
        assert found(history, query) == []


@pytest.mark.parametrize("query", ["", "sample", "status:done", "by:ci drop"])
def test_paging(history, query):
    api = history.api("viewer")
    seen = []
    after = ""
    while after is not None:
        page = api.get("/api/v1/analyses", query_string={"q": query, "limit": 3, "after": after}).json
        seen = [*seen, [item["id"] for item in page["items"]]]
        after = page["next"]
    assert seen == [[7, 6, 5], [4, 3, 2], [1]]


def test_a_deleted_analysis_leaves_no_text_behind(history):
    history.store.delete(TESTER, history.store.analyses.get(3))
    history.store.purge_deleted()
    assert found(history, "host3") == []
    stored = (history.store.home.store / "blastcell.db").read_bytes()
    assert b"host3" not in stored
    assert b"host4" in stored


def stored_index(site):
    return b"".join(row["block"] for row in site.store.db.rows("SELECT block FROM texts_data"))


def test_a_deleted_analysis_leaves_nothing_in_the_index(site):
    """The index holds text in threes of letters, so only a word of three can be looked for in it."""
    word = "ᚠᚢᚦ"
    api = site.api()
    number = submit(api, name=word).json["id"]
    assert found(site, word) == [number]
    api.delete(f"/api/v1/analyses/{number}")
    assert word.encode() in stored_index(site)
    site.store.purge_deleted()
    assert word.encode() not in stored_index(site)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text() | st.sampled_from([f" {field}:" for field in FIELDS] + ['"', "sample"])).map("".join))
def test_any_query_is_answered_or_refused(history, query):
    with contextlib.suppress(BadInputError):
        assert set(found(history, query)) <= set(range(1, 8))


@given(st.text(st.sampled_from('ab :"/\\*.'), min_size=1))
def test_a_quoted_value_comes_back_whole(value):
    assert parse(quoted("indicator", value)) == [SearchTerm("indicator", value)]


@given(st.from_regex(r"(https?|ftp)://[a-z.]+/[a-z./]*", fullmatch=True))
def test_refanging_undoes_defanging(url):
    assert refang(defang(url)) == url


@pytest.fixture
def pivots(site):
    dropped = hashlib.sha256(b"dropped").hexdigest()
    commands = (("ping", "192.0.2.1"), ("echo", dropped, "odd[.]name", "2001:DB8::0:1"))
    add_reported(site.store, "commands", processes=tuple(Process(1, None, 1, "/bin/sh", argv) for argv in commands))
    add_reported(site.store, "dropped")
    add_reported(site.store, "dropper", files=(FileActivity("/tmp/a", 1, ("write",), dropped),))
    add_reported(site.store, "mail", links=(Link("https://www.lure.example/a?b", "www.lure.example", "link"),))
    archive = add_reported(site.store, "archive")
    add_reported(
        site.store, "member", parent=archive, network=Network(connections=(Connection("tcp", "192.0.2.10", 1),))
    )
    site.store.analyses.index_again(archive)
    return site


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("indicator:{dropped}", [3, 2]),
        ("{dropped}", [3, 2, 1]),
        ("{dropped:.8}", [3, 2, 1]),
        ("hash:{dropped:.12} verdict:malicious", [3, 2]),
        ("domain:lure.example", [4]),
        ('indicator:"hxxps://www[.]lure[.]example/a?b"', [4]),
        ("address:192.0.2.10", [6, 5]),
        ("indicator:192.0.2.10 name:archive", [5]),
        ("192[.]0[.]2[.]1", [1]),
        ("2001:db8::1", [1]),
        ("odd[.]name", [1]),
    ],
)
def test_a_value_is_found_wherever_it_was_seen(pivots, query, wanted):
    assert found(pivots, query.format(dropped=hashlib.sha256(b"dropped").hexdigest())) == wanted


def test_two_plain_words_ask_the_text_index_once(store):
    for number in range(1, 30):
        add_invented(store, number)
    statements = []
    store.db._db.conn.set_trace_callback(statements.append)
    assert [one.id for one in search(store.db, "curl host17.example passwd", 50)[0]] == [17]
    assert next(one for one in statements if "texts MATCH" in one).count("MATCH") == 1
