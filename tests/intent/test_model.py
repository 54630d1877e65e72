"""The converted model, and setting it up from an admin's folder."""

import subprocess
import sys

import pytest

from blastcell.intent import files
from blastcell.intent._encoder import Encoder
from blastcell.intent.building import build
from blastcell.model.errors import BadInputError

BUILT = files.model_folder("")


def test_a_sentence_is_nearer_to_its_translation_than_to_another_in_its_language():
    encoder = Encoder(BUILT)
    english, german, other = map(encoder.encode, ("The dog sleeps.", "Der Hund schläft.", "The invoice is late."))
    assert english @ german > 0.9
    assert english @ other < 0.4


def test_loading_it_starts_no_thread_and_so_no_telemetry():
    code = (
        "import os; from blastcell.intent.classifier import Classifier; from blastcell.intent import files;"
        "Classifier(files.model_folder('')).encode(['Hello.', 'Goodbye.']); print(len(os.listdir('/proc/self/task')))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], env={}, text=True) == "1\n"


def test_a_folder_of_other_files_is_refused_by_name(tmp_path):
    for name in files.DOWNLOADED:
        (tmp_path / name).write_text("{}")
    with pytest.raises(BadInputError, match="are not those of sentence-transformers"):
        build(tmp_path, print)
    assert not files.is_built(tmp_path)


@pytest.mark.full
def test_an_admin_points_to_a_folder_and_nothing_is_downloaded(appliance, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for name in files.DOWNLOADED:
        (folder / name).symlink_to(BUILT / name)
    appliance.configure(f'[mail]\nmodel = "{folder}"\n')
    appliance.environment["HF_HUB_OFFLINE"] = "1"
    done = appliance.run("model", "build")
    assert done.returncode == 0, done.stderr
    assert files.is_built(folder)
