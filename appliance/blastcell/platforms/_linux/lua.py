"""A Lua script."""

from blastcell.platforms.kind import Kind, Language

LUA = Kind(
    name="lua",
    language=Language(
        type="Lua script",
        interpreters=r"lua(5\.4)?",
        stands_in_for=r"lua5\.[0-3]|luajit",
        suffixes="lua",
        signs=r"local (function \w|\w+(, ?\w+)* = )|function [\w.:]+\([\w, .]*\)[ \t]*$"
        r"|(if|elseif) [^\n;]{1,200} then$|(for \w+ ?=|for \w+(, ?\w+)* in \S+\(|while )[^\n;]{1,200} do$"
        r"|(os\.execute|io\.(popen|write|lines)|dofile|pcall)\(",
    ),
    profile="runtimes",
    argv=("/usr/bin/lua5.4",),
    program=r"lua[\d.]*",
    takes_a_script=True,
    sign="read",
    cannot_load=r"^\S*lua[\d.]*: .*(module '.*' not found|( expected.*| symbol) near )",
    uncaught=r"^\S*lua[\d.]*: ",  # A script cannot close stderr: Lua refuses to.
)
