"""A MACO extractor. docs/rules.md says how extractors are run."""

import re
from typing import Any, BinaryIO

from maco import extractor, model

_POOL = re.compile(
    rb"""(?:stratum\d?\+(?:tcp|ssl|tls)://|"url":\s*"|(?:\s-o|--url)[\s=\0]+["']?)([\w.-]{3,253}):(\d{2,5})\b"""
)
_USER = re.compile(rb"""(?:"user":\s*"|[\s\0](?:-u|--user)[\s=\0]+["']?)([\w.+@-]{20,200})""")
_ALGORITHM = re.compile(rb"""(?:"algo":\s*"|--algo[\s=]+)([\w/-]{2,30})""")
_MOST = 20


class MinerConfiguration(extractor.Extractor):
    """The pools and wallets of XMRig and its kin, from a JSON configuration or a command line."""

    family = "Coin miner"
    author = "Blastcell"
    last_modified = "2026-12-29"
    yara_rule = r"""
        rule miner_configuration
        {
            strings:
                $pool = /stratum[0-9]?\+(tcp|ssl|tls):\/\/[a-zA-Z0-9.-]{3,253}:[0-9]/
                $pools = /"pools":\s*\[/
                $option = "donate-level"
            condition:
                any of them
        }
    """

    def run(self, stream: BinaryIO, matches: list[Any]) -> model.ExtractorModel | None:
        content = stream.read()
        pools = list(dict.fromkeys(_POOL.findall(content)))[:_MOST]
        users = list(dict.fromkeys(user.partition(b"+")[0].partition(b".")[0] for user in _USER.findall(content)))
        if not (pools and users):
            return None
        found = model.ExtractorModel(family=self.family, category=[model.CategoryEnum.cryptominer])
        for host, port in pools:
            location = "server_ip" if host.replace(b".", b"").isdigit() else "server_domain"
            found.tcp.append(found.Connection(**{location: host.decode()}, server_port=int(port)))
        found.cryptocurrency += (found.Cryptocurrency(address=user.decode(), usage="miner") for user in users[:_MOST])
        if algorithm := _ALGORITHM.search(content):
            found.other["algorithm"] = algorithm[1].decode()
        return found
