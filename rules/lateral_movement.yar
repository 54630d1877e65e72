// Behaviour rules for the tactic "lateral-movement". docs/rules.md explains the format.

rule ssh_connection
{
    meta:
        title = "Connects to another machine over SSH"
        severity = "low"
        tactic = "lateral-movement"
        attack = "T1021.004"
        target = "behaviour"
        example = "connect tcp:192.0.2.7:22\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "connect tcp:127.0.0.1:22\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nconnect tcp:([^1\t]|1[^2]|12[^7])[^\t]*:22\t/
    condition:
        $seen
}

rule remote_copy
{
    meta:
        title = "Copies files to or from another machine"
        severity = "info"
        tactic = "lateral-movement"
        attack = "T1570 T1105"
        target = "behaviour"
        example = "command scp x host.example:/tmp\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command rsync -a a/ b/\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ncommand ([^ \t]*\/)?(busybox )?(scp|sftp|rsync) [^\t]*[a-z0-9]:/
    condition:
        $seen
}

rule ssh_agent_hijack
{
    meta:
        title = "Uses someone's SSH agent"
        severity = "medium"
        tactic = "lateral-movement"
        attack = "T1563.001"
        target = "behaviour"
        example = "connect unix:/tmp/ssh-abc/agent.12\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "connect unix:/tmp/ssh-abc/agent.12\tresult=ok\trole=ssh\tby=/tmp/a"
    strings:
        $seen = /\nconnect unix:\/tmp\/ssh-[^\t]*\/agent\.[^\t]*\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}
