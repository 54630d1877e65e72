"""An error that nothing caught blocks `clean`, even if the sample has turned off its error output."""

import subprocess

import pytest

from tests.appliance import blocking
from tests.serving import Service
from tests.supply.conftest import build

pytestmark = [pytest.mark.guest, pytest.mark.full]
SILENCED = {
    "closed.js": 'console.error("starting"); require("fs").closeSync(2); require("left-out");',
    "redirected.sh": "#!/bin/sh\necho 'throw 1' > /tmp/a.js; node /tmp/a.js 2> /dev/null; true",
    "reopened.rb": '#!/usr/bin/ruby\nwarn "starting"; $stderr.reopen("/dev/null"); raise "no"',
    "replaced.rb": '#!/usr/bin/ruby\nrequire "stringio"; $stderr = StringIO.new; raise "no"',
}
CHOSEN = {"quits.js": 'console.log("no match"); process.exit(1);', "aborts.rb": '#!/usr/bin/ruby\nabort "usage"'}
# It ends as a program in Rust does that panics.
PANIC = """
#include <signal.h>
#include <unistd.h>
int main(void) { stack_t old; sigaltstack(0, &old); close(2); return %d; }
"""


@pytest.fixture(scope="module")
def service(shared_appliance):
    build(shared_appliance, "node", "runtimes")
    with Service(shared_appliance) as running:
        yield running


def judged(service, name, content):
    profile = {"profile": "node"} if name.endswith(".sh") else {}
    return service.report(service.submit(content, name, **profile))


@pytest.mark.parametrize("name", SILENCED)
def test_a_script_that_dies_unheard_is_not_clean(service, name):
    assert "error output turned off" in blocking(judged(service, name, SILENCED[name]))["uncaught_error"]


@pytest.mark.parametrize("name", CHOSEN)
def test_a_script_that_chooses_the_same_exit_code_is_clean(service, name):
    assert judged(service, name, CHOSEN[name])["verdict"] == "clean"


@pytest.mark.parametrize(("code", "verdict"), [(101, "inconclusive"), (2, "clean")])
def test_a_program_is_told_by_the_exit_code_of_a_panic(service, tmp_path, code, verdict):
    subprocess.run(["clang", "-x", "c", "-", "-o", tmp_path / "a"], input=PANIC % code, text=True, check=True)
    assert judged(service, "a", (tmp_path / "a").read_bytes())["verdict"] == verdict
