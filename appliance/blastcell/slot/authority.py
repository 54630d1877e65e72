"""This installation's certificate authority, made when it is first needed."""

import msgspec

from blastcell.config.settings import Home
from blastcell.evidence.durable import write_whole
from blastcell.evidence.locks import locked
from blastcell.network.internet.authority import Authority, new_authority


def own_authority(home: Home) -> Authority:
    """Return the data folder's certificate authority, and create it if there is none."""
    folder = home.store / "keys"
    folder.mkdir(0o700, exist_ok=True)
    with locked(folder):
        if not (folder / "authority.json").exists():
            write_whole(folder / "authority.json", msgspec.json.encode(new_authority()))
        return msgspec.json.decode((folder / "authority.json").read_bytes(), type=Authority)
