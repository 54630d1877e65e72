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

rule remote_desktop_connection
{
    meta:
        title = "Connects to VNC or a remote desktop"
        severity = "info"
        tactic = "lateral-movement"
        attack = "T1021.005 T1021.001"
        target = "behaviour"
        example = "connect tcp:192.0.2.1:5900\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "connect tcp:192.0.2.1:59000\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nconnect tcp:[^\t]*:(590[0-9]|3389)\t/
    condition:
        $seen
}

rule abuses_a_service
{
    meta:
        title = "Sends a service what is known to take it over"
        severity = "medium"
        tactic = "lateral-movement"
        attack = "T1210 T1190"
        target = "behaviour"
        example = "data CONFIG SET dir /var/spool/cron\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "data CONFIG GET maxmemory\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $redis = /\ndata [^\t]*(CONFIG|config)[^\t]{1,16}(SET|set)[^\t]{1,16}dir[^\t]{1,16}\/(var\/spool\/cron|root\/\.ssh|etc\/cron)/
        $web = /\n(http|data|body) [^\t]*(\$\{jndi:(ldap|rmi|dns)|\(\) \{ :;? ?\};|(\.\.\/){3}etc\/(passwd|shadow))/
    condition:
        any of them
}

rule deployment_tool
{
    meta:
        title = "Uses a tool that runs commands on many hosts"
        severity = "info"
        tactic = "lateral-movement"
        attack = "T1072"
        target = "behaviour"
        example = "exec /usr/bin/ansible\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/ansi2txt\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(exec|find) [^\t]*\/(ansible(-playbook)?|salt|pssh|pdsh|knife)\t/
    condition:
        $seen
}
