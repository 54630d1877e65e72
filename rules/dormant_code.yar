// Rules for code that did not run, and for the names of packages. docs/dormant-code.md lists the facts.
// What a variation wakes is judged by the rules for behaviour. These speak for what is only read.

rule dormant_theft
{
    meta:
        title = "Has code that sends a secret to a host that it is not meant for"
        severity = "medium"
        tactic = "exfiltration"
        attack = "T1552.001 T1041"
        target = "facts"
        example = "dormant sends ~/.ssh to a.example\tkind=send_secret\tmatters=yes\twoken=no\ttheft=yes"
        near_miss = "dormant sends ~/.npmrc to registry.npmjs.org\tkind=send_secret\tmatters=no\twoken=no\ttheft=no"
    strings:
        $seen = /\ndormant [^\n]*\ttheft=yes/
    condition:
        $seen
}

rule waits_for_a_trigger
{
    meta:
        title = "Holds an action back until a date, or for one host, user or country"
        severity = "medium"
        tactic = "stealth"
        attack = "T1480 T1497.003"
        target = "facts"
        example = "dormant contacts a.example\tkind=contact\tmatters=yes\twoken=yes\ttheft=no\ttrigger=yes"
        near_miss = "dormant runs logger expired\tkind=run\tmatters=yes\twoken=yes\ttheft=no\ttrigger=yes"
    strings:
        $seen = /\ndormant [^\t]*\t[^\n]*kind=(send_secret|run_download|remote_shell|persist|destroy|tamper|contact)\t[^\n]*\ttrigger=yes/
    condition:
        $seen
}

rule conceals_a_host
{
    meta:
        title = "Has code that contacts a host whose name it hides"
        severity = "medium"
        tactic = "stealth"
        attack = "T1027"
        target = "facts"
        example = "dormant contacts a.example\tkind=contact\ttrigger=no\thidden=yes"
        near_miss = "dormant contacts a.example\tkind=contact\ttrigger=no\thidden=no"
    strings:
        $seen = /\ndormant [^\n]*\thidden=yes/
    condition:
        $seen
}

rule dormant_back_door
{
    meta:
        title = "Has code that gives a remote host a shell, or runs what it sends"
        severity = "medium"
        tactic = "command-and-control"
        attack = "T1059 T1105"
        target = "facts"
        example = "dormant gives a.example a shell\tkind=remote_shell\tmatters=yes\twoken=no"
        near_miss = "dormant runs what it gets from a.example\tkind=run_download\tmatters=yes\twoken=no"
    strings:
        $shell = /\ndormant [^\n]*\tkind=remote_shell\t/
        // The guest answers with a placeholder, so waking this one cannot show what the real code would do.
        $woken = /\ndormant [^\n]*\tkind=run_download\tmatters=yes\twoken=yes/
    condition:
        any of them
}

rule imitates_a_package
{
    meta:
        title = "Its name imitates that of a popular package"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1195.001 T1036.005"
        target = "facts"
        example = "imitates requests\tname=reqeusts\tregistry=pypi"
        near_miss = "package requests\tregistry=pypi"
    strings:
        $seen = /\nimitates /
    condition:
        $seen
}
