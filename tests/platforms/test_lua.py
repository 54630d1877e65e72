"""Lua, on a real guest."""

import pytest

from tests.appliance import blocking, findings

pytestmark = [pytest.mark.guest, pytest.mark.full]

CRON = "local file = io.open('/etc/cron.d/x', 'w')\nif file then\n  file:write('#')\n  file:close()\nend\n"


@pytest.mark.parametrize(
    ("script", "rules", "gaps"),
    [
        (CRON, ["cron_job"], []),
        ("#!/usr/bin/env lua\nos.exit(1)\n", [], []),
        ("local absent = require('absent')\n", [], ["load_failed"]),
        ("#!/usr/bin/lua\nio.stderr:close()\nerror('before the payload')\n", [], ["uncaught_error"]),
    ],
    ids=["a deed", "its own exit code", "a missing module", "an error"],
)
def test_a_script_is_run_and_judged(appliance, script, rules, gaps):
    report = appliance.analyze(appliance.sample(script, "SAMPLE.TXT"))
    assert report["run"]["launcher"] == "lua"
    assert list(findings(report)) == rules
    assert list(blocking(report)) == gaps
