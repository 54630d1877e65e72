"""A lock file's members are what its package manager would install. No guest is needed."""

import json

import pytest

from blastcell.config.settings import MailSettings
from tests.judging.reading import judged
from tests.supply.test_recognising import INTEGRITY, SHA, opened

REGISTRY = "https://registry.npmjs.org"
OTHER = f"{REGISTRY}/other/-/other-1.0.0.tgz"
SHA1 = "cd" * 20
BERRY = "__metadata:\n  version: 8\n  cacheKey: 8\n\n"


def npm(**packages):
    listed = {f"node_modules/{name}": facts for name, facts in packages.items()}
    return json.dumps({"lockfileVersion": 3, "packages": {"": {"dependencies": {"pad": "^1"}}, **listed}})


def yarn(key, resolved):
    return f'# yarn lockfile v1\n\n{key}:\n  version "1.0.0"\n  resolved "{resolved}"\n'


def berry(key, resolution):
    return f'{BERRY}"{key}":\n  version: 1.0.0\n  resolution: "{resolution}"\n'


def pipenv(url="https://pypi.org/simple", **categories):
    return json.dumps({"_meta": {"pipfile-spec": 6, "sources": [{"name": "a", "url": url}]}, **categories})


SWAPPED = {
    "npm": npm(pad={"version": "1.0.0", "resolved": OTHER}),
    "npm, with the name too": npm(pad={"name": "other", "version": "1.0.0", "resolved": OTHER}),
    "npm 6": json.dumps({"lockfileVersion": 1, "dependencies": {"pad": {"version": "1.0.0", "resolved": OTHER}}}),
    "Yarn 1": yarn("pad@^1.0.0", OTHER),
    "Yarn 1, twice": yarn("pad@^1.0.0", OTHER.replace("other", "pad")) + f'  "resolved" "{OTHER}"\n',
    "Berry": berry("pad@npm:^1.0.0", "other@npm:1.0.0"),
    "pnpm": f"lockfileVersion: '9.0'\npackages:\n  pad@1.0.0:\n    resolution: {{tarball: {OTHER}}}\n",
}
READ = {
    "bundled": (npm(pad={"version": "1.0.0", "inBundle": True}), "pkg:npm/pad@1.0.0"),
    "strongest digest": (
        npm(pad={"version": "1.0.0", "integrity": f"sha1-AAAA {INTEGRITY}"}),
        "pkg:npm/pad@1.0.0?checksum=sha512:000102",
    ),
    "workspace": (npm(pad={"version": "1.0.0"}, own={"link": True, "resolved": "packages/own"}), "pkg:npm/pad@1.0.0"),
    "Berry's checksum": (
        berry("pad@npm:^1.0.0", "pad@npm:1.0.0") + f"  checksum: 10c0/{'ab' * 64}\n",
        f"pkg:npm/pad@1.0.0?checksum=yarn10c0:{'ab' * 64}",
    ),
    "Yarn 3's checksum": (
        berry("pad@npm:^1.0.0", "pad@npm:1.0.0") + f"  checksum: {'ab' * 64}\n",
        f"pkg:npm/pad@1.0.0?checksum=yarn8:{'ab' * 64}",
    ),
    "alias": (yarn('"pad@npm:other"', f"{OTHER}#{SHA1}"), f"pkg:npm/other@1.0.0?checksum=sha1:{SHA1}"),
    "built-in patch": (
        berry("pad@patch:pad@npm%3A^1#optional!builtin<compat/pad>", "pad@patch:pad@npm%3A1.0.0#~builtin<compat/pad>"),
        "pkg:npm/pad@1.0.0",
    ),
    "Bun": (
        f'{{"lockfileVersion": 1, "packages": {{"pad": ["pad@1.0.0", "", {{}}, "{INTEGRITY}"],}},}}',
        "pkg:npm/pad@1.0.0?checksum=sha512:000102",
    ),
    "Pipenv's category": (pipenv(docs={"six": {"version": "==1.0"}}), "pkg:pypi/six@1.0"),
    "old Poetry": (
        '[[package]]\nname = "six"\nversion = "1.0"\npython-versions = "*"\n'
        f'[metadata.files]\nSix = [{{file = "a", hash = "sha256:{SHA}"}}]\n',
        f"pkg:pypi/six@1.0?checksum=sha256:{SHA}",
    ),
    "brackets": ("requests (==2.0)\n", "pkg:pypi/requests@2.0"),
    "SHA-512": (f"six==1.0 --hash=sha512:{SHA * 2}\n", f"pkg:pypi/six@1.0?checksum=sha512:{SHA * 2}"),
    "the public index": ("-i https://pypi.org/simple\nsix==1.0\n", "pkg:pypi/six@1.0"),
}
UNEXAMINED = {
    "link": (npm(pad={"link": True, "resolved": "../pad"}), "../pad"),
    "another registry": (npm(pad={"version": "1.0.0", "resolved": "https://far.example/pad/-/pad-1.0.0.tgz"}), "far"),
    "a path that climbs": (npm(pad={"version": "1.0.0", "resolved": f"{REGISTRY}/pad/-/../../other/-/x.tgz"}), "pad"),
    "own patch": (berry("pad@patch:pad@npm%3A^1#./a.patch", "pad@patch:pad@npm%3A1.0.0#./a.patch"), "patched"),
    "index": ("-i https://far.example/simple\nsix==1.0\n", "far[.]example"),
    "further index": ("six==1.0\n--extra-index-url=https://far.example/simple\n", "far[.]example"),
    "shortened option": ("six==1.0\n--extra-index https://far.example/simple\n", "--extra-index"),
    "Pipenv's index": (pipenv("https://far.example/", default={"six": {"version": "==1.0"}}), "far[.]example"),
    "include": ("-rbase.txt\nsix==1.0\n", "base.txt"),
    "Mercurial": ("six==1.0\nhg+https://far.example/a#egg=a\n", "hg+https"),
}


@pytest.mark.parametrize("maker", SWAPPED)
def test_the_package_that_would_be_installed_is_analysed_and_the_swap_is_a_finding(maker):
    found = judged(SWAPPED[maker].encode(), mail=MailSettings())
    assert list(found.members) == ["other@1.0.0"]
    assert found.verdict == "suspicious"
    assert "pad@1.0.0 installs other@1.0.0" in found.rules["lock_file_installs_another_package"].evidence[0].text


@pytest.mark.parametrize("name", READ)
def test_an_honest_entry_is_read_with_no_gap_and_no_finding(name):
    text, url = READ[name]
    intake, members = opened(text.encode())
    assert (members, intake.identity.gaps, intake.documents) == (url, (), ())


@pytest.mark.parametrize("name", UNEXAMINED)
def test_what_the_mirror_cannot_vouch_for_is_a_gap(name):
    text, named = UNEXAMINED[name]
    (gap,) = opened(text.encode())[0].identity.gaps
    assert gap.blocking
    assert named in gap.message


@pytest.mark.parametrize("cache_key", ["6", "10", "10c9", "11"])
def test_a_checksum_that_only_yarn_can_make_blocks_clean(cache_key):
    text = berry("pad@npm:^1.0.0", "pad@npm:1.0.0") + f"  checksum: {cache_key}/{'ab' * 64}\n"
    intake, members = opened(text.encode())
    assert members == "pkg:npm/pad@1.0.0"
    assert [(gap.kind, gap.blocking) for gap in intake.identity.gaps] == [("digest_not_checked", True)]


def test_two_digests_for_one_version_are_both_checked():
    entries = {"pad": {"version": "1.0.0", "integrity": INTEGRITY}}
    entries["a/node_modules/pad"] = {"version": "1.0.0", "integrity": "sha512-AAED"}
    assert [member.path for member in opened(npm(**entries).encode())[0].members] == ["pad@1.0.0", "pad@1.0.0 (2)"]
