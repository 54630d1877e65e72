"""The manual: its links lead somewhere, and the examples for contributors work."""

import re
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from blastcell.config.settings import Limits
from blastcell.guest.debian.backend import DebianBackend
from blastcell.intake._readers._code import as_text
from blastcell.intake._readers.notes import Notes, Source
from blastcell.model.machine import Machine
from blastcell.model.rules import RuleFile
from blastcell.scoring.compile import compile_rules, load_compiled
from blastcell.scoring.scan import check_examples
from blastcell.web import _manual as manual
from tests.checkout import CHECKOUT

PAGES = sorted((CHECKOUT / "docs").glob("*.md"))


def example_under(heading):
    section = (CHECKOUT / "docs/architecture.md").read_text().partition(f"## {heading}\n")[2]
    return re.search(r"```\w+\n(.*?)```", section, re.DOTALL)[1]


def test_every_page_is_listed_for_a_reader():
    assert sorted(manual.pages()) == sorted(page.stem for page in PAGES)


@pytest.mark.parametrize("page", [*PAGES, *sorted(CHECKOUT.glob("*.md"))], ids=lambda page: page.stem)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in {section.anchor for section in manual.pages()[target.stem].sections}, path


def test_the_example_reader_finds_links():
    names = {"Source": Source, "Notes": Notes, "as_text": as_text}
    exec(example_under("Adding a file format"), names)
    notes = Notes(Limits(), 1 << 20)
    card = b"BEGIN:VCARD\r\nURL:https://a.example/\r\nNOTE:See https://b.example/\r\nEND:VCARD\r\n"
    names["read_vcard"](Source(card, "a.vcf"), notes)
    assert [link.host for link in notes.noted.links] == ["a.example", "b.example"]


def test_the_example_mail_check_matches_its_own_example():
    catalogue, saved = compile_rules([RuleFile("local", "a.yar", example_under("Adding a mail check"))])
    assert [rule.target for rule in catalogue.rules] == ["facts"]
    assert check_examples(catalogue.rules, {"facts": load_compiled(saved["facts"])}) == []


def test_the_example_back_end_changes_the_machine():
    names = {"DebianBackend": DebianBackend, "Machine": Machine, "replace": replace}
    exec(example_under("Adding a guest back end"), names)
    machine = Machine("image", "agent", None, "tcg", memory_mib=512, vcpus=1, disk_growth_mib=64)
    assert ElementTree.fromstring(names["TwoCoreBackend"]().domain_xml(machine)).findtext("vcpu") == "2"
