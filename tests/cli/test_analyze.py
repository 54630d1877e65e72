"""What `blastcell analyze` makes of input that it cannot run."""

import pytest

from tests.appliance import ONLY_READING, blocking, findings


@pytest.mark.parametrize(
    ("size", "cause"), [(None, "No such file"), (0, "is empty"), ((1 << 20) + 1, "limit of 1 MiB")]
)
def test_a_bad_file_gets_one_line_and_exit_2(appliance, size, cause):
    appliance.configure("[limits]\nsample_mib = 1")
    done = appliance.run("analyze", appliance.folder / "absent" if size is None else appliance.sample(bytes(size)))
    assert done.returncode == 2
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("text", "named"),
    [("[limits]\nsample_mib = 'big'", "limits.sample_mib"), ("[guest]\ncpus = 2", "cpus"), ("[guest", "settings.toml")],
)
def test_a_bad_setting_is_named(appliance, text, named):
    appliance.configure(text)
    done = appliance.run("analyze", appliance.sample("echo"))
    assert done.returncode == 2
    assert named in done.stderr


def test_an_unknown_profile_is_bad_input(appliance):
    done = appliance.run("analyze", appliance.sample("echo"), "--profile", "../x")
    assert done.returncode == 2
    assert "debian" in done.stderr


def test_an_unsupported_type_is_scanned_and_never_clean(appliance, built_guest):
    report = appliance.analyze(b"%!PS-Adobe-3.0\n")
    assert report["verdict"] == "inconclusive"
    assert report["run"] is None
    assert "PostScript document" in blocking(report)["not_run"]
    appliance.configure(ONLY_READING)
    report = appliance.analyze(b"%PDF-1.7 $EICAR-" + b"STANDARD-ANTIVIRUS-TEST-FILE!$")
    assert report["verdict"] == "malicious"
    assert list(findings(report)) == ["eicar_test_file"]


def test_text_that_the_terminal_cannot_show_is_escaped(appliance, built_guest):
    appliance.configure(ONLY_READING)
    appliance.environment["PYTHONIOENCODING"] = "ascii"
    done = appliance.run("analyze", appliance.sample(b"%PDF-1.7 nothing", "März.pdf"))
    assert done.returncode == 0, done.stderr
    assert r"M\xe4rz.pdf" in done.stdout
