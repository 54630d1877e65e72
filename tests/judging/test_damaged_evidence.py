"""Recorded evidence, damaged in any way or judged by a stage that fails, is never clean. It needs no guest."""

import contextlib
import gzip
import io
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from blastcell.confinement.jobs import Jails
from blastcell.evidence.folder import Folder
from blastcell.judging.judge import judge_folder
from blastcell.judging.rulebook import compile_files
from blastcell.model.errors import ApplianceError
from blastcell.model.rules import BUILT_IN, Policy
from blastcell.report.assemble import Heading
from tests.coverage_page import FILES
from tests.recorded import unpack
from tests.unconfined import PlainSpawner

STAGES = ("intake", "traffic", "behaviour", "source", "scoring", "scoring")
DAMAGE = ("drop", "cut", "zero", "reorder")


class Judge:
    """The real stages, each in a child. The stage at `failing`, counted from 0, fails."""

    def __init__(self, spawner):
        self.failing = None
        self.stages = []
        self._jails = Jails(spawner, 60, self._around_a_job)
        self.rules = compile_files(self._jails, FILES)

    def _around_a_job(self, kind):
        self.stages.append(kind)
        if len(self.stages) - 1 == self.failing:
            raise ApplianceError("It died.")
        return contextlib.nullcontext()

    def __call__(self, folder, sample=None, failing=None):
        self.failing = failing
        self.stages = []
        heading = Heading(1, 1, sample or folder.manifest().sample, 0)
        return judge_folder(self._jails, lambda: self.rules, folder, heading, {})


@pytest.fixture(scope="module")
def judge():
    with contextlib.closing(PlainSpawner()) as spawner:
        yield Judge(spawner)


@contextlib.contextmanager
def recorded(name, inside=""):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        yield Folder(unpack(name, Path(scratch)).path / inside)


def files_of(folder):
    return sorted(str(path.relative_to(folder.path)) for path in folder.path.rglob("*") if path.is_file())


def damaged(content, how, start, length):
    """`start` and `length` are shares of the content."""
    first = min(int(start * len(content)), len(content) - 1)
    last = first + max(1, int(length * (len(content) - first)))
    if how == "cut":
        return content[:first]
    if how == "zero":
        return content[:first] + bytes(last - first) + content[last:]
    return content[first:last] + content[:first] + content[last:]


def damage(path, how, start, length, *, inside_compression):
    """Return whether what the file says has changed."""
    stored = path.read_bytes()
    if how == "drop":
        path.unlink()
        return True
    is_compressed = path.suffix == ".gz"
    content = gzip.decompress(stored) if is_compressed else stored
    if not content:
        return False
    if is_compressed and inside_compression:
        path.write_bytes(gzip.compress(damaged(content, how, start, length)))
    else:
        path.write_bytes(damaged(stored, how, start, length))
    with contextlib.suppress(Exception):
        now = gzip.GzipFile(fileobj=io.BytesIO(path.read_bytes())).read() if is_compressed else path.read_bytes()
        return json.loads(now) != json.loads(content) if path.name == "manifest.json" else now != content
    return True


def kinds(judgement):
    return {gap.kind for gap in judgement.gaps if gap.blocking}


def test_the_recording_is_clean_and_has_every_kind_of_evidence(judge):
    with recorded("housekeeping") as folder:
        assert judge(folder).verdict == "clean"
        assert {path.suffix for path in folder.segments()} == {".trace", ".pcap", ".journal", ".memory", ".bait"}
    assert tuple(judge.stages) == STAGES


def never_clean(judge, data):
    with recorded("housekeeping") as folder:
        sample = folder.manifest().sample
        path = folder.path / data.draw(st.sampled_from(files_of(folder)))
        share = st.floats(0, 1)
        how = data.draw(st.sampled_from(DAMAGE))
        if damage(path, how, data.draw(share), data.draw(share), inside_compression=data.draw(st.booleans())):
            judgement = judge(folder, sample)
            assert judgement.verdict != "clean"
            assert judgement.proofs["whole"] is False


@settings(max_examples=60)
@given(st.data())
def test_evidence_that_is_dropped_cut_zeroed_or_reordered_is_never_clean(judge, data):
    never_clean(judge, data)


@pytest.mark.full
@settings(max_examples=600)
@given(st.data())
def test_the_same_at_length(judge, data):
    never_clean(judge, data)


def test_no_file_can_be_dropped(judge):
    with recorded("housekeeping") as folder:
        sample = folder.manifest().sample
        for path in (folder.path / name for name in files_of(folder)):
            content = path.read_bytes()
            path.unlink()
            assert "evidence_missing" in kinds(judge(folder, sample)), path.name
            path.write_bytes(content)


def test_a_segment_that_was_added_is_damage(judge):
    with recorded("housekeeping") as folder:
        (folder.path / "segment-0001.journal").write_bytes(b"")
        assert "evidence_damaged" in kinds(judge(folder))


@pytest.mark.parametrize(
    ("policy", "gap"), [(Policy(off=(BUILT_IN,)), "no_rules"), (Policy(levels={BUILT_IN: "info"}), "shipped_rules_off")]
)
def test_without_the_shipped_rules_nothing_is_judged(judge, monkeypatch, policy, gap):
    monkeypatch.setattr(judge, "rules", replace(judge.rules, policy=policy))
    with recorded("housekeeping") as folder:
        report = judge(folder)
    assert kinds(report) == {gap}
    assert report.proofs["judged"] is False


def test_files_that_swap_places_are_damaged(judge):
    with recorded("housekeeping") as folder:
        first, second = folder.kept_files()[:2]
        content = first.read_bytes()
        first.write_bytes(second.read_bytes())
        second.write_bytes(content)
        assert "evidence_damaged" in kinds(judge(folder))


@pytest.mark.parametrize("stage", range(len(STAGES)))
def test_a_stage_that_fails_is_never_clean(judge, stage):
    with recorded("housekeeping") as folder:
        judgement = judge(folder, failing=stage)
    assert judgement.verdict == "inconclusive"
    assert "stage_failed" in kinds(judgement)


@pytest.mark.parametrize("inside_compression", [True, False])
def test_a_trace_that_was_cut_still_gives_what_came_before(judge, inside_compression):
    with recorded("dropper") as folder:
        damage(folder.path / "segment-0000.trace.gz", "cut", 0.95, 0, inside_compression=inside_compression)
        judgement = judge(folder)
    assert judgement.verdict == "malicious"
    assert "evidence_damaged" in kinds(judgement)


@pytest.mark.parametrize("verdict", ["clean", "inconclusive", "suspicious", "malicious"])
def test_evidence_of_version_1_keeps_its_verdict_with_a_note(judge, verdict):
    with recorded("version-1", verdict) as folder:
        judgement = judge(folder)
    assert judgement.verdict == verdict
    assert ("no_digests", False) in [(gap.kind, gap.blocking) for gap in judgement.gaps]


def test_evidence_of_version_1_is_checked_as_far_as_it_can_be(judge):
    with recorded("version-1", "clean") as folder:
        damage(folder.path / "segment-0000.trace.gz", "cut", 0.9, 0, inside_compression=True)
        assert "evidence_damaged" in kinds(judge(folder))
    with recorded("version-1", "clean") as folder:
        max(folder.kept_files(), key=lambda path: path.stat().st_size).write_bytes(b"")
        assert "evidence_damaged" in kinds(judge(folder))
