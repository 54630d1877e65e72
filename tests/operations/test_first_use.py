"""The first command on a host, each time on a private copy of /etc that lacks our accounts."""

import re
import subprocess

import pytest

from tests.appliance import COMMAND

pytestmark = pytest.mark.guest

ACCOUNT_FILES = ("passwd", "shadow", "group", "gshadow")


@pytest.fixture
def host(appliance):
    """Runs a script in a mount namespace whose /etc is an overlay of its own. It lasts from one call to the next."""
    upper = appliance.folder / "etc"
    work = appliance.folder / "work"
    for folder in (upper, work):
        folder.mkdir()
    mount = f"mount -t overlay private -o lowerdir=/etc,upperdir={upper},workdir={work} /etc"

    def run(script):
        command = ["unshare", "--mount", "bash", "-ec", f"{mount}; blastcell={COMMAND}\n{script}"]
        done = subprocess.run(command, env=appliance.environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(FORGET)
    return run


FORGET = f"""cd /etc; sed -i '/^blastcell/d' {" ".join(ACCOUNT_FILES)}; rm -rf "$BLASTCELL_HOME"\n"""
CHECK = """
test "$(id -gn blastcell) $(id -gn blastcell-web)" = "blastcell blastcell"
test "$(grep -c ^blastcell /etc/passwd) $(grep -c ^blastcell /etc/group)" = "2 1"
test -z "$(find "$BLASTCELL_HOME" -nouser -o -nogroup)"
"""


@pytest.mark.parametrize("tries", [4, pytest.param(30, marks=pytest.mark.full)])
def test_two_first_commands_at_once_both_work(host, tries):
    both = "$blastcell token create a & first=$!; $blastcell token create b; wait $first"
    for _ in range(tries):
        assert len(re.findall("bc_[0-9a-f]+", host(FORGET + both + CHECK))) == 2


@pytest.mark.parametrize(
    "left",
    [
        "groupadd --system blastcell",
        "useradd --system --user-group blastcell",
        'install -D /dev/null "$BLASTCELL_HOME/store/blastcell.db" -o 64999 -g 64999',
    ],
    ids=["only the group", "one account", "an empty database"],
)
def test_a_first_command_that_was_cut_off_is_finished_by_the_next(host, left):
    assert host(f"{left}; $blastcell token create a {CHECK}").startswith("bc_")


def test_a_host_whose_accounts_were_made_twice_is_mended(host):
    host("$blastcell token create early")
    host(
        r"""sed -i -E 's/^blastcell:x:[0-9]+:[0-9]+:/blastcell:x:64998:64998:/' /etc/passwd
        sed -i -E 's/^blastcell:x:[0-9]+:/blastcell:x:64998:/' /etc/group
        chown blastcell: "$BLASTCELL_HOME"/*
        ! id -gn blastcell-web"""
    )
    assert "early" in host(f"$blastcell token list {CHECK}")
