"""Loaded by Schemathesis, in its own process, through SCHEMATHESIS_HOOKS."""

import contextlib

import schemathesis
from hypothesis import strategies as st

LONGEST_WAIT = 0.5
SCRIPTS = ("echo hello\n", "#!/bin/sh\nexit 1\n")

# Its own values for a file are of a class that its validator refuses, which stops it when it draws from a negated
# schema. Text is sent as a file all the same.
schemathesis.openapi.format("binary", st.sampled_from(SCRIPTS) | st.text())


@schemathesis.hook
def before_call(context, case, kwargs):
    """Each long wait for a queued analysis would rightly take a minute. tests/web/test_queue.py tries long ones."""
    query = case.query if isinstance(case.query, dict) else {}
    with contextlib.suppress(KeyError, TypeError, ValueError):
        if float(query["wait"]) > LONGEST_WAIT:
            query["wait"] = LONGEST_WAIT
