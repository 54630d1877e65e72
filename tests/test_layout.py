"""The rules for the layout of the source."""

from collections import Counter
from pathlib import PurePath

import pytest

from tests.checkout import sources
from tests.import_contracts import owner_of


def test_no_folder_has_more_than_20_modules():
    modules = Counter(PurePath(name).parent for name in sources() if name.endswith(".py"))
    assert [folder for folder, count in modules.items() if count > 20] == []


@pytest.mark.parametrize(
    ("module", "owner"),
    [
        ("blastcell.store.queue", None),
        ("blastcell.store._schema", "blastcell.store"),
        ("blastcell.intake._readers.notes", "blastcell.intake"),
        ("blastcell.intake._readers._pdf", "blastcell.intake._readers"),
    ],
)
def test_an_underscore_makes_a_module_private_to_its_package(module, owner):
    assert owner_of(module) == owner
