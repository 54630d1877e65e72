import gzip
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blastcell.intake._identifying.identify import identify


def elf(machine, order="<", kind=2):
    return (
        b"\x7fELF\x01"
        + (b"\x01" if order == "<" else b"\x02")
        + bytes(10)
        + struct.pack(f"{order}HH", kind, machine)
        + bytes(44)
    )


@pytest.mark.parametrize(
    ("data", "type_name", "launcher"),
    [
        (elf(62), "ELF x86-64 program", "elf"),
        (elf(3), "ELF i386 program", "elf"),
        (elf(62).replace(b"\x01\x01", b"\x01\x02", 1), "ELF x86-64 program", "elf"),
        (elf(8, ">"), "ELF MIPS big-endian program", "qemu"),
        (elf(62, kind=1), "ELF x86-64 object file", None),
        (b"#!/bin/sh -e\nx", "shell script", "sh -e"),
        (b"#!/usr/bin/env -S python2.7 -u\nx", "Python script", "python -u"),
        (b"#! /usr/local/bin/perl -w\nx", "Perl script", "perl -w"),
        (b"#!/usr/bin/ruby\nx", "Ruby script", "ruby"),
        (b"cd /tmp || exit\nwget http://a.example/x", "shell script", "bash"),
        (b"X=1\nfor i in 1 2; do\n  foo $i\ndone", "shell script", "bash"),
        (b"python3 -c 'import os; print(1)'", "shell script", "bash"),
        (b"import os\nos.getpid()", "Python script", "python"),
        (b"print('hello');", "Python script", "python"),
        (b"exec(bytes([1]))", "Python script", "python"),
        (b"import os\nprint 'old'", "Python script", "python"),
        (b'my $x = 1;\nprint "$x\\n";', "Perl script", "perl"),
        (b'print "hello\\n";', "Perl script", "perl"),
        (b'open(F, ">/tmp/x"); print F "x"; close(F);', "Perl script", "perl"),
        (b"Dear team,\nplease see the notes.\nThanks", "text", None),
        (b'{"a": [1, 2]}', "text", None),
        (gzip.compress(b"echo", mtime=0), "gzip data", "unpack"),
        (b"MZ\x90\0", "DOS program or damaged Windows program", None),
        (b"\0\1\2", "data", None),
        (elf(40), "ELF ARM program", "qemu"),
        (elf(999), "ELF machine 999 program", None),
        (b"#!/usr/bin/lua\nx", "Lua script", "lua"),
        (b"#!/usr/bin/tclsh\nx", "script for tclsh", None),
        (b"console.log('hi')", "JavaScript", "node"),
        (b"const fs = require('fs');\nx=1;\nfs.writeFileSync('/tmp/a', 'b');", "JavaScript", "node"),
        (b"import fs from 'fs';\nfs.rmSync('a');", "JavaScript", "node-module"),
        (b"require 'socket'\nputs 1", "Ruby script", "ruby"),
        (b"<html><?php echo 1; ?>", "PHP script", "php"),
        (b"GIF89a<?php echo 1; ?>", "PHP script inside a GIF", "php"),
        (b"@ECHO OFF\r\necho a\r\necho b\r\necho c\r\n", "batch file", "bat"),
        (b"reg add HKCU\\x /f\r\necho done\r\n", "batch file", "bat"),
        (b"$a = New-Object Net.WebClient", "PowerShell script", None),
        (b"var s = new ActiveXObject('WScript.Shell');", "Windows Script Host script", None),
        (b"<!doctype html><p>Hello", "HTML or XML document", None),
        (b"\0asm\1\0\0\0", "WebAssembly module", "wasi"),
        (b"From: a@a.example\nSubject: Hi\n\nls -l", "e-mail", "unpack"),
    ],
)
def test_type_comes_from_content(data, type_name, launcher):
    identity, runnable = identify(data)
    started = identity.launcher and " ".join((identity.launcher, *identity.flags))
    assert identity.type == type_name
    assert started == launcher
    assert identity.adaptations == ()
    assert runnable == data


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.encode("latin-1"),
        lambda text: f"\n\n{text}".encode(),
    ],
)
def test_what_an_editor_did_is_undone_and_named(save):
    text = "#!/usr/bin/python3\nprint('é')\n"
    identity, runnable = identify(save(text))
    assert identity.type == "Python script"
    assert len(identity.adaptations) == 1
    assert runnable == text.encode()


def test_a_binary_payload_after_a_script_is_left_alone():
    data = b"#!/bin/sh\ntail -n +3 $0\n\0\r\n\xff"
    assert identify(data)[1] == data


@given(
    st.sampled_from([b"", b"#!", b"\x7fELF", b"\xff\xfe", b"#!/usr/bin/env ", b"import ", b"MZ\0", b"<"]),
    st.binary(max_size=200),
)
def test_anything_can_be_identified(start, rest):
    identity, runnable = identify(start + rest)
    assert identity.adaptations or runnable == start + rest
    assert "\0" not in "".join(identity.flags)
