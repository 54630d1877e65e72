import contextlib
import math
import statistics
import sys

from blastcell.config.settings import Home, Settings
from blastcell.confinement.spawner import Spawner
from blastcell.slot.guests import prepare_guest
from tests.appliance import IMAGES


@contextlib.contextmanager
def spawner_and_guest(appliance, profile="debian"):
    home = Home(appliance.home, IMAGES)
    with contextlib.closing(Spawner(home, Settings())) as spawner:
        yield spawner, prepare_guest(spawner, home, Settings(), profile, lambda line: print(line, file=sys.stderr))


def show(label, seconds):
    """Print a row and return its median."""
    median = statistics.median(seconds)
    p95 = sorted(seconds)[math.ceil(0.95 * len(seconds)) - 1]
    print(f"  {label:<52}median {median * 1000:>9,.1f} ms   p95 {p95 * 1000:>9,.1f} ms   n={len(seconds)}", flush=True)
    return median


def target(label, value, *, at_most=math.inf, at_least=-math.inf):
    met = at_least <= value <= at_most
    bound = f"at most {at_most:g}" if at_most < math.inf else f"at least {at_least:g}"
    print(f"  {'met   ' if met else 'MISSED'} {label}: {value:,.3g} ({bound})", flush=True)
    return met
