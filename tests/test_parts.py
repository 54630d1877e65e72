"""The slow suites can be resumed, and their results belong to one state of the files."""

import subprocess

import pytest

from tests.parts import CHECKOUT, PARTS, Results, part_of, run_parts


@pytest.fixture
def checkout(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / ".gitignore").write_text("/.test-results/\n")
    (tmp_path / "code.py").write_text("first")
    return tmp_path


def test_every_prefix_names_something_that_exists():
    prefixes = [prefix.partition("::")[0] for part in PARTS for prefix in part.prefixes]
    assert [prefix for prefix in prefixes if not (CHECKOUT / prefix).exists()] == []


def test_a_test_belongs_to_the_most_specific_part():
    assert part_of("tests/operations/test_soak.py::test_a", "full") == "endurance"
    assert part_of("tests/operations/test_data.py::test_a", "full") == "operations"
    assert part_of("tests/supply/test_popular.py::test_it_is_clean[pkg:npm/ws@8.18.0]", "full") == "popular-node"
    assert part_of("tests/new/test_new.py::test_a", "full") == "other"
    assert part_of("tests/lab/test_hosts.py::TestDebian13Using::test_a", "lab") == "debian-13-using"


def test_a_failed_part_does_not_stop_the_next_and_both_are_remembered(checkout):
    failing, passing, waiting = PARTS[:3]
    run_parts(
        [failing, passing], Results(checkout), lambda suite, arguments: int(f"--part={failing.name}" in arguments)
    )
    later = Results(checkout)
    assert [later.read(part)["state"] for part in (failing, passing, waiting)] == ["failed", "passed", "not run"]


def test_a_result_does_not_outlive_a_change(checkout):
    run_parts(PARTS[:1], Results(checkout), lambda suite, arguments: 0)
    (checkout / "code.py").write_text("second")
    assert not Results(checkout).has_passed(PARTS[0])
    (checkout / "code.py").write_text("first")
    assert Results(checkout).has_passed(PARTS[0])
