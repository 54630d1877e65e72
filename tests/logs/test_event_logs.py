"""Windows' event logs as samples."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blastcell.report.blocking import to_block
from tests.builders.logs import CHUNK_BYTES, Logged, as_evtx, evtx_chunks, evtx_of, security, started, sysmon
from tests.judging.reading import judged

DROPPER = "C:\\Users\\a\\Downloads\\invoice.exe"
BY_THE_DROPPER = {"ProcessId": 100, "Image": DROPPER}
RUN_KEY = "\\Software\\Microsoft\\Windows\\CurrentVersion\\Run"
ATTACK = (
    started(100, DROPPER),
    sysmon(22, **BY_THE_DROPPER, QueryName="drop.example", QueryResults="type: 5 a.example;::ffff:192.0.2.7;"),
    sysmon(3, **BY_THE_DROPPER, Protocol="tcp", Initiated="true", DestinationIp="192.0.2.7", DestinationPort=443),
    sysmon(11, **BY_THE_DROPPER, TargetFilename="C:\\Users\\Public\\a.exe"),
    sysmon(
        13, **BY_THE_DROPPER, EventType="SetValue", TargetObject=f"HKU\\S-1-5-21-1-2-3-1001{RUN_KEY}\\A", Details="a"
    ),
    started(101, "C:\\Windows\\System32\\wevtutil.exe cl Security", parent=(100, DROPPER)),
    sysmon(5, **BY_THE_DROPPER),
)


def test_sysmons_log_gives_the_tree_files_registry_network_findings_and_indicators():
    result = judged(as_evtx(*ATTACK), "sysmon.evtx")
    report = result.report
    assert (report.verdict, report.sample.type) == ("malicious", "Windows event log")
    assert {"windows_run_key", "windows_logs_cleared"} <= result.rules.keys()
    assert [(one.pid, one.parent, one.ended) for one in report.processes] == [
        (4, None, None),
        (100, 1, 6),
        (101, 2, None),
    ]
    assert [(one.path, one.process) for one in report.files] == [("C:\\Users\\Public\\a.exe", 2)]
    assert [(one.key, one.value, one.data) for one in report.registry] == [(f"HKCU{RUN_KEY}", "A", "a")]
    assert [(one.host, one.port, one.process) for one in report.network.connections] == [("drop.example", 443, 2)]
    assert "drop.example" in result.indicators
    assert to_block(report) == []  # No finding names that host.
    assert "Records read: 7, from 2026-01-01" in result.gaps["only_a_log"]


def test_a_quiet_log_is_never_clean():
    result = judged(as_evtx(started(100, "C:\\Windows\\notepad.exe")))
    assert (result.verdict, list(result.gaps), result.rules) == ("inconclusive", ["only_a_log"], {})


def test_the_findings_of_unrelated_programs_do_not_add_up_to_malicious():
    result = judged(as_evtx(*ATTACK[:5], started(101, "C:\\Windows\\System32\\wevtutil.exe cl Security")))
    assert (result.verdict, "unrelated_findings" in result.gaps) == ("suspicious", True)


@pytest.mark.parametrize(
    ("record", "rule", "evidence"),
    [
        (
            security(4688, NewProcessId="0x64", NewProcessName="C:\\a.exe", CommandLine="vssadmin delete shadows"),
            "windows_recovery_removed",
            "a.exe started as: vssadmin delete shadows",
        ),
        (security(4697, ServiceName="A", ServiceFileName="C:\\a.exe"), "windows_service", "A\\ImagePath to C:\\a.exe"),
        (Logged("Service Control Manager", 7045, {"ServiceName": "A", "ImagePath": "a"}), "windows_service", "machine"),
        (
            security(4698, TaskName="\\A", TaskContent="<Command>a.exe</Command><Arguments>b &amp; c</Arguments>"),
            "windows_scheduled_task",
            "created the scheduled task \\A: a.exe b & c",
        ),
        (security(4720, TargetUserName="helper"), "account_created_in_a_log", "helper: created"),
        (
            security(4732, MemberName="-", MemberSid="S-1-5-21-9", TargetUserName="Admins", TargetSid="S-1-5-32-544"),
            "account_created_in_a_log",
            "S-1-5-21-9: added to Admins",
        ),
        (Logged("Microsoft-Windows-Eventlog", 104, {"Channel": "Setup"}), "windows_logs_cleared", "Setup"),
    ],
)
def test_the_security_and_system_logs_are_mapped(record, rule, evidence):
    assert evidence in judged(as_evtx(record)).rules[rule].evidence[0].text


def test_a_log_that_has_wrapped_is_read_oldest_first_and_damage_costs_only_its_chunk():
    first, second, third, fourth = evtx_chunks(ATTACK, in_a_chunk=2)
    result = judged(evtx_of([third, fourth, bytes(CHUNK_BYTES), first, b"damage" + second[6:]]))
    assert result.verdict == "malicious"
    assert [one.pid for one in result.report.processes] == [4, 100, 101]
    assert result.gaps["log_unread"].endswith("damaged parts of up to 64 KiB: 1.")


def test_an_attack_is_found_after_more_processes_than_a_report_holds():
    busy = [started(1000 + number, "C:\\Windows\\System32\\ping.exe a.example") for number in range(7000)]
    result = judged(as_evtx(*busy, *ATTACK))
    assert (result.verdict, list(result.gaps)) == ("malicious", ["only_a_log"])
    assert len(result.report.processes) < 5010


@pytest.mark.guest
def test_a_log_has_a_size_limit_of_its_own(appliance):
    appliance.configure("[limits]\nsample_mib = 1\nlog_mib = 2\n")
    chunks = list(evtx_chunks(ATTACK))
    assert appliance.analyze(evtx_of(chunks + [bytes(CHUNK_BYTES)] * 20))["verdict"] == "malicious"
    done = appliance.run("analyze", appliance.sample(evtx_of(chunks * 40)))
    assert (done.returncode, "limits.log_mib" in done.stderr) == (2, True)


@settings(max_examples=25)
@given(st.integers(0, 1 << 32))
def test_a_damaged_log_is_read_as_far_as_it_can_be(seed):
    chance = random.Random(seed)
    data = bytearray(as_evtx(*ATTACK))
    for _ in range(chance.randint(1, 8)):
        data[chance.randrange(4096, 10_000)] = chance.randrange(256)
    result = judged(bytes(data[: chance.choice([9000, len(data)])]))
    assert result.verdict != "clean"
    assert result.gaps.keys() <= {"only_a_log", "log_unread", "unrelated_findings"}
