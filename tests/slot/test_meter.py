import os
from types import SimpleNamespace

import pytest

from blastcell.config.settings import Limits
from blastcell.slot import _meter
from blastcell.slot._meter import Meter


def measured(monkeypatch, *spans):
    """Each span is some seconds, and the shares of them for which a thread ran, and waited to."""
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(_meter, "time", clock)
    counts = os.memfd_create("schedstat")
    meter = Meter([counts], Limits())
    now = 0
    ran = 0
    waited = 0
    for seconds, running, waiting in spans:
        for _ in range(round(10 * seconds)):
            now += 0.1
            ran += round(1e8 * running)
            waited += round(1e8 * waiting)
            os.pwrite(counts, b"%d %d 1\n" % (ran, waited), 0)
            meter.look()
    meter.close()
    return meter


def test_demand_is_unknown_at_first_and_then_recent(monkeypatch):
    assert measured(monkeypatch, (0.3, 1, 0)).demand is None
    assert measured(monkeypatch, (5, 1, 0), (2, 0.02, 0.01)).demand == pytest.approx(0.03)


@pytest.mark.parametrize(
    ("spans", "is_starved"),
    [
        ([(60, 0.4, 0.6)], False),
        ([(2, 0.1, 0.9), (10, 1, 0), (2, 0.1, 0.9)], False),
        ([(100, 0, 0), (6, 0.1, 0.9), (100, 0, 0)], True),
    ],
    ids=["sharing a core", "two short bursts", "six bad seconds in a long run"],
)
def test_starving_is_waiting_for_most_of_five_seconds(monkeypatch, spans, is_starved):
    assert measured(monkeypatch, *spans).was_starved == is_starved
