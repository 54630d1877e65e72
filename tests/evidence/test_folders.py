import io

import pytest

from blastcell.evidence.folders import Upload
from blastcell.model.errors import BadInputError


def blobs(store):
    return list((store.home.store / "blobs").iterdir())


def test_content_is_stored_once_and_goes_with_its_last_user(store):
    with store.folders.new() as one, store.folders.new() as other:
        digests = {store.folders.receive(folder, Upload("a", io.BytesIO(b"same")), 1).sha256 for folder in (one, other)}
    assert [(path.name, path.stat().st_nlink) for path in blobs(store)] == [(digests.pop(), 3)]
    store.folders.remove(one)
    assert len(blobs(store)) == 1
    store.folders.remove(other)
    assert blobs(store) == []


@pytest.mark.parametrize("size", [0, (1 << 20) + 1])
def test_a_refused_file_leaves_nothing(store, size):
    with pytest.raises(BadInputError), store.folders.new() as folder:
        store.folders.receive(folder, Upload("a", io.BytesIO(bytes(size))), 1)
    assert not folder.path.exists()
    assert blobs(store) == []


def test_sweeping_spares_a_folder_that_is_in_use(store):
    with store.folders.new() as folder:
        store.sweep()
        assert folder.path.exists()
    store.sweep()
    assert not folder.path.exists()
