"""Where a session's allowlist may lead."""

import pytest

from blastcell.config.allowlists import Allowlist
from blastcell.network.relay import refusal


@pytest.mark.parametrize(
    "address", ["127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1", "169.254.1.1", "fe80::1", "0.0.0.0"]
)
def test_a_name_cannot_lead_to_a_local_address_unless_that_is_listed(address):
    """Only the rule is asked: nothing connects."""
    assert refusal(address, 80, Allowlist(("mirror.example:80",)).routes(), 8090)
    exact = f"[{address}]" if ":" in address else address
    listed = Allowlist((f"mirror.example:80={exact}:80",)).routes()
    assert refusal(address, 80, listed, 8090) is None
    assert refusal(address, 81, listed, 8090)


def test_the_appliances_own_port_is_refused_only_on_its_own_addresses(monkeypatch):
    assert refusal("192.0.2.5", 8090, {}, 8090) is None
    monkeypatch.setattr("blastcell.network.relay.is_ours", lambda address: True)
    assert refusal("192.0.2.5", 8090, {}, 8090) == "the appliance's own port"
    assert refusal("192.0.2.5", 80, {}, 8090) is None


@pytest.mark.parametrize("entry", ["mirror.example", "*.example:80", "a:0", "a:80=b"])
def test_a_bad_entry_is_named(appliance, entry):
    appliance.configure(f'[sessions.allowlists.mirror]\nhosts = ["{entry}"]')
    done = appliance.run("serve")
    assert done.returncode == 2
    assert "is not HOST:PORT" in done.stderr
