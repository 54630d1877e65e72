"""Which dependencies the package gate passes on in npm's index."""

import json

import pytest

from blastcell.service.gates._npm import Npm

FROM_THE_REGISTRY = [
    *("", "*", "latest", "1.2.3", "^1.2.3-beta.1+build", "~1.2", ">=1 <2 || 3.x", "1 - 2"),
    *("npm:other", "npm:@scope/other@^1", "workspace:*", "workspace:^1.0.0", "catalog:"),
]
FROM_ELSEWHERE = [
    *("https://far.example/a.tgz", "git+ssh://git@far.example/a.git", "git://far.example/a", "git@far.example:a.git"),
    *("someone/project", "someone/project#main", "github:someone/project", "gist:11081aaa281", " https://far.example"),
    *("file:../a", "link:a", "./a", "..", "~/a", "/a", "a.tgz", "a.TAR.GZ", "npm:other@someone/project"),
    *("patch:a@1#./a.patch", "exec:a.js", "workspace:../a", {"version": "https://far.example/a.tgz"}),
]


def release_with(dependencies):
    manifest = {"dist": {"tarball": "a.tgz"}, "dependencies": dependencies}
    body = json.dumps({"versions": {"1.0.0": manifest}}).encode()
    return Npm().read("a", "https://mirror.example/a", body).releases["a-1.0.0.tgz"]


@pytest.mark.parametrize("wanted", FROM_THE_REGISTRY)
def test_a_range_a_tag_or_an_alias_comes_through_the_gate(wanted):
    assert release_with({"needed": wanted}).outside_dependencies == ()


@pytest.mark.parametrize("wanted", FROM_ELSEWHERE, ids=str)
def test_a_url_a_repository_or_a_path_does_not(wanted):
    assert release_with({"needed": wanted, "plain": "^1"}).outside_dependencies == ("needed",)


def test_a_url_cannot_hide_in_the_name():
    name = "needed@https://far.example/a.tgz#"
    assert release_with({name: "^1"}).outside_dependencies == (name,)


@pytest.mark.parametrize("dependencies", [["https://far.example/a.tgz"], "far@someone/project"])
def test_dependencies_that_are_not_a_table_are_left_out(dependencies):
    assert "dependencies" not in release_with(dependencies).facts
