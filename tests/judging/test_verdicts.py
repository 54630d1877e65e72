import json

import pytest

from tests.appliance import SAMPLES, blocking, files, findings

pytestmark = pytest.mark.guest


def test_a_dropper_is_malicious_with_the_right_evidence(appliance):
    report = appliance.analyze(SAMPLES / "dropper.sh")
    assert report["verdict"] == "malicious"
    assert blocking(report) == {}
    events = {event["id"]: event for event in appliance.events(report)}
    cited = {rule: {events[item["event"]]["subject"] for item in f["evidence"]} for rule, f in findings(report).items()}
    assert cited["download_and_execute"] == {"/tmp/.cache-update"}
    assert cited["cron_job"] == cited["persistent_payload"] == {"/etc/cron.d/cache-update"}
    assert cited["self_deletion"] == {"/home/deploy/incoming/dropper.sh"}
    assert appliance.kept(report, "/etc/cron.d/cache-update") == b"* * * * * root /tmp/.cache-update\n"

    network = report["network"]
    programs = {process["id"]: process["argv"] for process in report["processes"]}
    assert [(request["method"], request["url"], request["body"]) for request in network["http"]] == [
        ("GET", "http://stage.example/payload.sh", ""),
        ("POST", "http://192.0.2.80:8080/register", "host=app-prod-02"),
    ]
    assert [programs[request["process"]][-1] for request in network["http"]] == [
        "/tmp/.cache-update",
        "http://192.0.2.80:8080/register",
    ]
    assert next(query for query in network["dns"] if query["type"] == "A")["answers"]
    assert {(item["type"], item["value"]) for item in report["indicators"] if item["type"] in ("domain", "ipv4")} == {
        ("domain", "stage.example"),
        ("ipv4", "192.0.2.80"),
    }
    assert json.loads(appliance.run("report", report["id"], "--format", "json").stdout) == report


@pytest.mark.parametrize("text", ["echo hello", "print('hello')", 'use strict;\nprint "hello\\n";'])
def test_hello_world_is_clean_and_has_no_guest_noise(appliance, text):
    report = appliance.analyze(text)
    assert report["verdict"] == "clean"
    assert report["score"] == 0
    assert report["findings"] == []
    assert report["gaps"] == []
    assert report["run"]["stdout"] == "hello\n"
    assert report["run"]["exit_code"] == 0
    assert report["run"]["ended"] == "exited"
    assert len(report["processes"]) == 1
    assert [path for path in files(report) if not path.startswith("/dev/")] == []
    assert report["indicators"] == []
    assert not any(report["network"].values())


def test_the_terminal_report_leads_with_the_verdict_and_keeps_text_inert(appliance):
    sample = appliance.sample("printf '\\033[2J[bold]x[/bold]\\342\\200\\256'; : > /var/log/wtmp")
    done = appliance.run("analyze", sample, "--fail-on", "suspicious")
    assert done.returncode == 1
    assert done.stdout.index("SUSPICIOUS") < done.stdout.index("Did it run?") < done.stdout.index("Wipes system logs")
    assert "\\x1b[2J[bold]x[/bold]\\u202e" in done.stdout
    assert "\x1b" not in done.stdout
    emulated = json.loads(appliance.run("report", 1, "--format", "json").stdout)["run"]["accelerator"] == "tcg"
    assert ("not a security boundary" in done.stdout) == emulated


def test_user_and_arguments(appliance):
    report = appliance.analyze(
        'id -un; echo "$2" > /dev/stdout; echo x > /etc/cron.d/x', "--user", "user", "--", "-a", "b c"
    )
    assert report["run"]["stdout"] == "deploy\nb c\n"
    assert "(EACCES)" in findings(report)["cron_job"]["evidence"][0]["text"]
    assert "/etc/cron.d/x" not in files(report)


def test_a_timeout_blocks(appliance):
    done = appliance.run(
        "analyze", appliance.sample("while :; do :; done"), "--timeout=1", "--json", "--fail-on=malicious"
    )
    report = json.loads(done.stdout)
    assert done.returncode == 4
    assert report["verdict"] == "inconclusive"
    assert report["run"]["ended"] == "timeout"
    report = appliance.analyze("tail -f /dev/null &", "--timeout=2")
    assert report["verdict"] == "inconclusive"
    assert report["run"]["ended"] == "timeout"
    assert report["run"]["exit_code"] == 0
    assert report["processes"][1]["calls"]["execve"] == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("import no_such_module", "no_such_module"),
        ("#!/usr/bin/perl\nuse No::Such;", "No/Such.pm"),
        ("#!/bin/sh\nif then", "Syntax error"),
        ("#!/bin/sh\nkill -SEGV $$", "SIGSEGV"),
    ],
)
@pytest.mark.full
def test_a_sample_that_fails_to_load_is_not_clean(appliance, text, cause):
    report = appliance.analyze(text)
    assert report["verdict"] == "inconclusive"
    assert cause in " ".join(blocking(report).values())


def test_a_program_whose_loader_is_missing_is_not_clean(appliance):
    with open("/usr/bin/true", "rb") as program:
        report = appliance.analyze(program.read().replace(b"ld-linux-x86", b"ld-other-x86"))
    assert report["verdict"] == "inconclusive"
    assert report["run"]["ended"] == "not_started"
    assert "loader" in blocking(report)["not_started"]


@pytest.mark.parametrize("name", ["résumé 样本 'a' \"b\".py", "-rf", "n" * 255, "json.py", "bad\udcff$(id).PY"])
@pytest.mark.full
def test_any_name_gives_the_same_behaviour(appliance, name):
    appliance.sample("import json\nopen('/tmp/out', 'w').write(json.dumps(1))", name)
    report = json.loads(appliance.run("analyze", "--json", "--", name, cwd=appliance.folder).stdout)
    assert report["sample"]["name"] == name.replace("\udcff", "\\xff")
    assert report["verdict"] == "clean"
    assert appliance.kept(report, "/tmp/out") == b"1"


def test_a_script_saved_on_windows_runs_and_keeps_its_hash(appliance):
    report = appliance.analyze("#!/bin/sh\r\necho é\r\n".encode("utf-16"))
    assert report["verdict"] == "clean"
    assert report["run"]["stdout"] == "é\n"
    assert report["sample"]["size"] == 40
    assert "UTF-16" in report["gaps"][0]["message"]
