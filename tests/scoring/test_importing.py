"""Rule files as people really write them."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blastcell.config.text import decode_rules
from blastcell.model.evidence import Event
from blastcell.model.rules import RuleFile
from blastcell.scoring.compile import compile_rules, load_compiled
from blastcell.scoring.scan import scan_behaviour
from blastcell.scoring.sigma_conditions import SigmaRule

FIRST = "rule first { condition: true }\n"
LAST = "rule last { condition: true }\n"
SIGMA = "title: A\n{}\nlogsource: {{{}}}\ndetection: {{one: {}, condition: one}}\n"
LINUX = "product: linux, category: process_creation"
CMD = "C:\\windows\\system32\\cmd.exe"
STARTED = {"command": "sh -c a b", "argv": '["sh", "-c", "a b"]'}
EVENTS = [
    Event(1, 0, "sample", 1, "/usr/bin/dash", "exec", "/usr/bin/dash", details=STARTED),
    Event(2, 0, "sample", 1, "/usr/bin/dash", "create", "/etc/ld.so.preload"),
    Event(3, 0, "sample", 1, "/usr/bin/dash", "module_load", "/tmp/a.ko", "EPERM"),
    Event(4, 0, "sample", 2, CMD, "exec", CMD, details={"command": "cmd /c a b"}),
    Event(5, 0, "sample", 2, CMD, "reg_set", "HKCU\\Software\\Run\\A", details={"value": "A", "data": "1"}),
    Event(6, 0, "sample", 2, CMD, "create", "C:\\users\\a\\a.dll"),
]  # fmt: skip


def compiled(**files):
    return compile_rules([RuleFile("s", name.replace("_", "."), text) for name, text in files.items()])


def names(catalogue):
    return [rule.id.removeprefix("s:") for rule in catalogue.rules]


def test_a_rule_may_use_those_of_other_files_and_an_index_doubles_nothing():
    catalogue, saved = compiled(
        index_yar='import "math"\ninclude "./common.yar"\ninclude "sub\\\\marker.yar"\n',
        marker_yar='rule marker { strings: $a = "mark" condition: is_script and $a }',
        common_yar="private rule is_text { condition: math.entropy(0, filesize) < 7 }\n"
        "rule is_script { condition: is_text and uint16(0) == 0x2123 }",
    )
    assert catalogue.problems == ()
    assert sorted(names(catalogue)) == ["is_script", "marker"]
    rules = load_compiled(saved["content"])
    assert sorted(match.rule for match in rules.match(data=b"#!mark")) == ["is_script", "marker"]
    assert rules.match(data=b"mark") == []


def test_a_rule_that_needs_a_broken_one_goes_with_it():
    catalogue, _ = compiled(a_yar=FIRST + "rule needs { condition: bad }\n" + LAST, b_yar="rule bad { condition: a }")
    assert names(catalogue) == ["first", "last"]
    assert catalogue.broken == ("s/b.yar",)


@pytest.mark.parametrize(
    "between", ["// exported\0\n", "/* \0 */\n", 'private rule a { strings: $a = "\0" condition: $a }\n']
)
def test_a_nul_byte_loses_no_rule(between):
    catalogue, _ = compiled(a_yar=FIRST + between + LAST + "\0\0")
    assert names(catalogue) == ["first", "last"]
    assert catalogue.problems == ()


@pytest.mark.parametrize(
    ("broken", "told"),
    [
        ("rule bad { condition: nonsense }\n", "line 2: in the rule bad: undefined"),
        ('rule bad {\n strings:\n $a = "open\n condition: $a\n}\n', "in the rule bad"),
        ("rule bad { condition: true\n", "in the rule bad"),
        ('rule bad { strings: $unused = "}" condition: true } ', "in the rule bad"),
        ("rule bad { strings: $a = /rule (x/ condition: $a }\n", "in the rule bad"),
        (FIRST, "duplicated"),
        ('include "/etc/passwd"\n', "line 2: the file that it includes is not in its set"),
        ('import "nonsense"\n', "unknown module"),
        ("stray words\n", "line 2"),
    ],
)
def test_a_broken_rule_is_named_and_the_others_work(broken, told):
    catalogue, _ = compiled(a_yar=FIRST + broken + LAST)
    assert names(catalogue) == ["first", "last"]
    assert [told in problem for problem in catalogue.problems] == [True], catalogue.problems
    repaired, _ = compiled(a_yar=catalogue.repaired["s/a.yar"])
    assert repaired.problems == ()
    assert names(repaired) == ["first", "last"]


@given(
    st.lists(st.sampled_from([FIRST, "rule ", "b ", "{", "}", '"', "/*", "*/", "\n", "\0", "include ", "condition: b"]))
)
def test_any_text_gives_rules_or_a_problem(pieces):
    catalogue, _ = compiled(a_yar="".join(pieces))
    if "s/a.yar" in catalogue.repaired:
        assert compiled(a_yar=catalogue.repaired["s/a.yar"])[0].problems == ()
    assert len(catalogue.broken) <= len(catalogue.problems)


@pytest.mark.parametrize(
    "metadata",
    ["date: 03/15/2024", "date: 2024-13-45", "id: CORP-42", "status: production", "tags: [persistence]", "tags: a",
     "level: urgent", "references: none", "related: [{id: 1, type: x}]", "author: [a, b]", "falsepositives: no"],
)  # fmt: skip
def test_metadata_refuses_no_sigma_rule(metadata):
    catalogue, _ = compiled(a_yml=SIGMA.format(metadata, LINUX, "{Image: a}"))
    assert names(catalogue) == ["a"], catalogue.problems


def test_a_broken_sigma_rule_costs_only_itself():
    texts = (SIGMA.format("", LINUX, selection) for selection in ("{Image: a}", "{Colour: a}", "{Image: b}"))
    catalogue, _ = compiled(a_yml="---\n".join(texts))
    assert names(catalogue) == ["a", "a_2"]
    assert ["line 5" in problem and "Colour" in problem for problem in catalogue.problems] == [True]
    assert compiled(a_yml=catalogue.repaired["s/a.yml"])[0].problems == ()


@pytest.mark.parametrize(
    ("source", "selection", "events"),
    [
        (LINUX, "{CommandLine|contains: a b}", [1]),
        ("product: linux", "['-c a']", [1]),
        ("product: linux, service: auditd", "{type: EXECVE, a0: sh, a2: a b}", [1]),
        ("product: linux, service: auditd", "{type: PATH, nametype: CREATE, name|startswith: /etc/}", [2]),
        ("product: linux, service: auditd", "{type: SYSCALL, syscall: finit_module, success: 'no'}", [3]),
        ("product: windows, category: process_creation", "[{Image|endswith: '\\cmd.exe'}, {Product: a}]", [4]),
        ("product: windows, category: process_creation", "{CommandLine|contains: a b}", [4]),
        (
            "product: windows, category: registry_set",
            "{TargetObject|contains: '\\Run', Details: DWORD (0x00000001)}",
            [5],
        ),
        ("product: windows, category: file_event", "{TargetFilename|endswith: .dll, OriginalFileName: CMD.exe}", [6]),
    ],
)
def test_each_log_source_sees_its_own_events(source, selection, events):
    catalogue, saved = compiled(a_yml=SIGMA.format("", source, selection))
    assert catalogue.problems == ()
    sigma = msgspec.json.decode(saved["sigma"], type=list[SigmaRule])
    (finding,) = scan_behaviour(load_compiled(saved["behaviour"]), EVENTS, 10, sigma).findings
    assert [item.event for item in finding.evidence] == events


@pytest.mark.parametrize(
    ("broken", "line"),
    [("Rule middle { condition: true }\n", 2), ("rulle middle { condition: true }\n", 2), ("\n/* never closed\n", 3)],
)
def test_a_slip_between_rules_is_named_and_costs_no_other_rule(broken, line):
    catalogue, _ = compiled(a_yar=FIRST + broken + LAST)
    assert names(catalogue) == ["first", "last"]
    (problem,) = catalogue.problems
    assert f"line {line}:" in problem
    assert "first" not in problem


def test_literals_keep_their_bytes_beside_a_byte_of_another_encoding():
    data = b"// \xa9 2026\n" + 'rule a { strings: $a = "grüß" $b = "'.encode() + b'caf\xe9" condition: all of them }'
    _, saved = compiled(a_yar=decode_rules("a.yar", data))
    assert load_compiled(saved["content"]).match(data="grüß ".encode() + b"caf\xe9")


def test_a_sigma_rule_that_would_match_other_text_names_its_line():
    def problems(comment, value):
        text = SIGMA.format(comment, LINUX, f"{{Image: {value}}}")
        return compiled(a_yml=decode_rules("a.yml", text.encode("latin-1")))[0].problems

    assert problems("# ©", "cafe") == ()
    assert "line 4 is not in UTF-8" in problems("# ©", "café")[0]
