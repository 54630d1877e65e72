"""Judging what real desktop guests did. `python -m tests.recorded desktop` records it."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blastcell.behaviour._sources.visit_log import VisitSource
from blastcell.behaviour._state.run_state import RunState
from blastcell.config.settings import Settings
from blastcell.evidence.folder import Folder
from blastcell.judging.judge import judge_folder
from blastcell.model.evidence import CommandNote
from blastcell.model.guest.frames import Frame, FrameType
from blastcell.model.guest.visit import NoteKind
from blastcell.model.results.report import Network
from blastcell.report.assemble import Heading
from blastcell.report.exports import export
from tests.desktop.lures import EXPECTED, ORDINARY, RECORDED
from tests.judging.reading import RULES
from tests.recorded import unpack
from tests.unconfined import PlainSpawner


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return unpack("desktop", tmp_path_factory.mktemp("recorded")).path


@pytest.fixture(scope="module")
def reports(recordings):
    folders = {name: Folder(recordings / name) for name in RECORDED}
    with contextlib.closing(PlainSpawner(Settings())) as spawner:
        return {
            name: judge_folder(spawner.jails(), lambda: RULES, folder, Heading(1, 1, folder.manifest().sample, 0), {})
            for name, folder in folders.items()
        }


@pytest.mark.parametrize("name", [name for name in RECORDED if name in EXPECTED])
def test_the_rules_fire_on_a_lure(reports, name):
    assert set(EXPECTED[name][1].split()) <= {finding.rule for finding in reports[name].findings}


@pytest.mark.parametrize("name", [name for name in RECORDED if name in ORDINARY])
def test_the_programs_own_work_leaves_nothing(reports, name):
    report = reports[name]
    assert report.verdict == "clean"
    assert report.findings == report.indicators == report.files == ()
    assert report.screenshots


def test_the_story_says_where_the_password_went(reports):
    report = reports["login.html"]
    assert [step.action for step in report.visit.steps] == [
        "navigate",
        "dialog",
        "type",
        "press",
        "type",
        "press",
        "login",
    ]
    assert [(leak.host, leak.wrappings) for leak in report.network.leaks] == [("collect.example", ("base64",))]
    assert "secret_stolen" not in [finding.rule for finding in report.findings]
    assert "Your mailbox is full" in report.visit.pages[-1].text


def test_a_macro_that_ran_is_still_not_proved_to_have(reports):
    assert not reports["macro.odt"].proofs["ran"]


def test_each_layer_is_shown_once_and_none_is_the_interpreters_own(reports):
    assert [one.text[:9] for one in reports["cradle.ps1"].decoded] == ["$client =", "Start-Pro"]
    assert [one.text[:9] for one in reports["layers.js"].decoded] == ["function ", "var reque", 'eval("sav', "save(r)"]


def test_a_stand_in_and_its_windows_program_are_one_process(reports):
    report = reports["cradle.ps1"]
    assert report.network.http[0].process == report.processes[0].id
    assert not any("python" in one.path or "pwsh" in one.path for one in report.processes)
    assert [file.path for file in report.files if file.changed] == ["C:\\users\\deploy\\Temp\\Next.bat"]


def test_the_export_carries_the_screenshots(reports, recordings):
    page = export(reports["login.html"], "html", (recordings / "login.html/files").joinpath).decode()
    assert page.count("data:image/png;base64,iVBOR") == len(reports["login.html"].screenshots)


_details = st.dictionaries(st.sampled_from(["pid", "page", "bait", "type", "text", "url"]), st.text(), max_size=4)
_notes = st.fixed_dictionaries({"what": st.sampled_from(NoteKind.__args__), "subject": st.text(), "details": _details})


@given(st.lists(_notes.map(lambda note: json.dumps(note).encode()) | st.binary(max_size=20)), st.integers(1, 50))
def test_no_notes_break_the_reader_and_only_a_whole_visit_is_a_proof(lines, piece):
    output = b"".join(line + b"\n" for line in lines)
    state = RunState()
    state.add_command(1, CommandNote("sample", (), role="visit"))
    for start in range(0, len(output), piece):
        VisitSource(state).read(0, Frame(FrameType.STDOUT, 1, output[start : start + piece]))
    state.visit.story(state.log)
    assert state.visit.where_it_was_typed("[")
    has_run, _ = state.visit.prove(Network())
    assert bool(has_run) == (b'"what": "opened"' in output and b'"what": "done"' in output)
