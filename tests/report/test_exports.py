"""What the exports and the other sandboxes' APIs make of odd text."""

import csv
import json
import socket
import threading

import pytest
import stix2validator
from hypothesis import given, settings
from hypothesis import strategies as st
from pymisp import MISPEvent

from blastcell.config.settings import NotifySettings
from blastcell.model.results import report as model
from blastcell.network.internet.authority import Certificates, new_authority
from blastcell.report._csv import cell
from blastcell.report.exports import export
from blastcell.service.notifier import receivers
from blastcell.store.notices import Notice
from blastcell.web._compat._tasks import option_pairs
from tests.web.conftest import Site

ODD = st.text(st.sampled_from(list("=+-@;,\"' \t\r\n\\%[]<>.:/1eé\u202e\0a")), max_size=20)
WHEN = "2026-01-02T03:04:05.678Z"


@given(ODD)
def test_no_cell_is_a_formula_whichever_delimiter_a_spreadsheet_expects(text):
    line = '"a","{}"'.format(cell(text).replace('"', '""'))
    for delimiter in ",;":
        (cells,) = csv.reader([line], delimiter=delimiter)
        assert not any(one.lstrip(' "').startswith(("=", "+", "-", "@")) for one in cells)


@pytest.mark.parametrize("value", ["1234e56", "0x1f", "12345678901234567890123456789012", "1-2", "10:30"])
def test_what_would_become_a_number_or_a_date_stays_text(value):
    assert cell(value) == f"'{value}"
    assert cell("192.0.2.1") == "192.0.2.1"


@settings(max_examples=15)
@given(ODD, st.sampled_from(["file", "url", "session"]), st.sampled_from(model.VERDICTS))
def test_every_export_is_valid_whatever_the_sample_said(text, kind, verdict):
    sample = model.Sample(kind, f"http://a.example/{text}", 1, "text", "0" * 32, "0" * 40, "0" * 64)
    values = {"url": f"http://a.example/{text}", "domain": f"a{text}.example", "email": f"a{text}@a.example"}
    facts = dict.fromkeys(model.Report.__struct_fields__, ()) | {
        "id": 1,
        "revision": 1,
        "submitted_at": WHEN,
        "finished_at": WHEN,
        "sample": sample,
        "verdict": verdict,
        "score": 0,
        "run": None,
        "static": None,
        "proofs": {},
        "network": model.Network(),
        "indicators": [model.Indicator(*one) for one in values.items()],
        "totals": dict.fromkeys(("indicators", "processes", "http", "connections"), 0),
    }
    report = model.Report(**facts)
    checked = stix2validator.validate_string(
        export(report, "stix").decode(), stix2validator.ValidationOptions(version="2.1")
    )
    assert [str(error) for error in checked.errors] == []
    (event := MISPEvent()).load(export(report, "misp").decode())
    assert any(one.to_ids for one in event.attributes) == (verdict in ("malicious", "suspicious"))
    assert "\u202e" not in export(report, "html").decode() + export(report, "csv").decode()


@given(st.text())
def test_any_options_text_gives_named_pairs(text):
    assert all(name and "," not in name + value for name, value in option_pairs(text).items())


@pytest.mark.parametrize("scheme", ["tcp", "tls", "unix"])
def test_syslog_over_each_transport(scheme, tmp_path):
    authority = new_authority()
    got = []
    local = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    with local, socket.create_server(("127.0.0.1", 0)) as server:
        local.bind(str(tmp_path / "log"))

        def listen():
            connection = local if scheme == "unix" else server.accept()[0]
            if scheme == "tls":
                connection = Certificates(authority).context_for("127.0.0.1").wrap_socket(connection, server_side=True)
            with connection:
                got.append(connection.recv(4096))

        (listener := threading.Thread(target=listen, daemon=True)).start()
        address = f"unix:{tmp_path}/log" if scheme == "unix" else f"{scheme}://127.0.0.1:{server.getsockname()[1]}"
        facts = {"id": 1, "revision": 1, "verdict": None, "name": "a\nb"}
        notice = Notice(1, "syslog", json.dumps(facts), 0, 0)
        receivers(NotifySettings(address, authority=authority.certificate))["syslog"](Site(tmp_path).store, notice)
        listener.join(10)
    assert b"<131>" in got[0][:12]
    assert json.loads(got[0][got[0].index(b"{") :]).items() >= facts.items()
