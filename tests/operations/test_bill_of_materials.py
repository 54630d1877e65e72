import json

from blastcell.guest.debian.packages import InstalledPackage
from blastcell.operations._components import cyclonedx


def test_a_package_of_two_architectures_is_listed_once():
    twice = [InstalledPackage("zlib1g", "1:1.2.13", ("Zlib",))] * 2
    on_host, image, *_ = json.loads(cyclonedx("1", [], twice, {"wine": twice}))["components"]
    assert on_host["name"] == "zlib1g"
    assert [component["name"] for component in image["components"]] == ["zlib1g"]
