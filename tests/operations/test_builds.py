"""Builds can be told apart, and no process joins libraries whose licences rule each other out."""

import json
import subprocess
import sys

from blastcell.build import digest_of_source

LOADED = """
import importlib.metadata as metadata, json, sys
import blastcell.network.child
owners = metadata.packages_distributions()
names = {name for module in list(sys.modules) for name in owners.get(module.partition(".")[0], ())}
def licence(facts):
    classifiers = [one for one in facts.get_all("Classifier", ()) if one.startswith("License")]
    return facts.get("License-Expression") or " ".join(classifiers) or facts.get("License", "")[:200]
print(json.dumps({name: licence(metadata.metadata(name)) for name in names}))
"""


def test_a_changed_line_makes_another_build(tmp_path):
    (tmp_path / "a.py").write_text("LIMIT = 1\n")
    before = digest_of_source(tmp_path)
    (tmp_path / "a.py").write_text("LIMIT = 2\n")
    assert digest_of_source(tmp_path) != before


def test_nothing_that_is_only_under_the_apache_licence_is_loaded_beside_scapy():
    licences = json.loads(subprocess.check_output([sys.executable, "-c", LOADED]))
    assert "scapy" in licences
    only_apache = {
        name for name, text in licences.items() if "Apache" in text and "BSD" not in text and "MIT" not in text
    }
    assert only_apache - {"setuptools"} == set()
