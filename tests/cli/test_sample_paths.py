import os

import pytest

from blastcell.cli._sample_paths import Source, sources_in, split_arguments
from blastcell.model.errors import BadInputError


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.makedirs("folder/below")
    for name in ("a", "b", "folder/.c", "folder/below/x.7z.001", "folder/below/x.7z.002"):
        (tmp_path / name).write_text(name)
    os.symlink("../a", "folder/link")


@pytest.mark.parametrize(
    ("typed", "paths", "arguments"),
    [
        ("a b", "a b", ""),
        ("a -- b", "a", "b"),
        ("a b -- c", "a b", "c"),
        ("a install http://a.example/", "a", "install http://a.example/"),
        ("http://a.example/ http://b.example/", "http://a.example/ http://b.example/", ""),
        ("-- a", "a", ""),
    ],
)
def test_words_are_samples_unless_they_follow_dashes_or_name_no_file(typed, paths, arguments):
    words = typed.replace("--", "").split()
    assert split_arguments(words, len(typed.partition("--")[2].split())) == (paths.split(), arguments.split())


@pytest.mark.parametrize("words", [["a", "b", "mistyped"], ["folder", "mistyped"]])
def test_a_missing_file_among_several_is_named_before_any_is_sent(words):
    with pytest.raises(BadInputError, match="mistyped"):
        split_arguments(words, 0)


def test_a_folder_gives_each_file_once_with_its_volumes_and_no_link():
    volumes = Source("folder/below/x.7z.001", ("folder/below/x.7z.002",))
    assert sources_in(["a", "folder", "a"]) == [Source("a"), Source("folder/.c"), volumes]
