// Behaviour rules for the tactic "privilege-escalation". docs/rules.md explains the format.

rule setuid_file
{
    meta:
        title = "Makes a file setuid or setgid"
        severity = "medium"
        tactic = "privilege-escalation"
        attack = "T1548.001"
        target = "behaviour"
        example = "chmod /tmp/sh\tresult=ok\trole=other\torigin=dropped\tmode=4755\tkind=file\tby=/tmp/a"
        near_miss = "chmod /srv/shared\tresult=ok\trole=other\torigin=system\tmode=2775\tkind=folder\tby=/tmp/a"
    strings:
        $call = /\nchmod [^\t]*\tresult=\w+\trole=(other|shell)\torigin=\w+\tmode=[2-7][0-7]{3}\tkind=file/
        // chmod looks at a file first, and makes no such call if it is missing.
        $tool = /\nuse ([^ \t]*\/)?(busybox )?chmod (-\w+ )*([ua]?\+[rwx]*s|0?[4-7][0-7]{3} )/
    condition:
        any of them
}

rule file_capability
{
    meta:
        title = "Gives a file capabilities"
        severity = "low"
        tactic = "privilege-escalation"
        attack = "T1548.001"
        target = "behaviour"
        example = "xattr /tmp/x\tresult=ok\trole=other\tname=security.capability\tcall=setxattr\tby=/tmp/a"
        near_miss = "xattr /tmp/x\tresult=ok\trole=other\tname=user.note\tcall=setxattr\tby=/tmp/a"
    strings:
        $seen = /\nxattr [^\t]*\tresult=\w+\trole=(other|shell)\tname=security\.capability\tcall=setxattr/
    condition:
        $seen
}

rule sudoers_change
{
    meta:
        title = "Changes who may use sudo"
        severity = "medium"
        tactic = "privilege-escalation"
        attack = "T1548.003"
        target = "behaviour"
        example = "modify /etc/sudoers.d/x\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/sudoers\tresult=ok\trole=auth\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/etc\/sudoers[^\t]*\tresult=\w+\trole=(other|shell|auth|ssh)\t/
    condition:
        $seen
}

rule uses_sudo
{
    meta:
        title = "Uses sudo, or reads its rules"
        severity = "info"
        tactic = "privilege-escalation"
        attack = "T1548.003"
        target = "behaviour"
        example = "exec /usr/bin/sudo\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/sum\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $run = /\nexec \/usr\/s?bin\/sudo\t/
        $rules = /\nread \/etc\/sudoers[^\t]*\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule setuid_search
{
    meta:
        title = "Searches for setuid programs"
        severity = "info"
        tactic = "privilege-escalation"
        attack = "T1548.001 T1083"
        target = "behaviour"
        example = "command find / -perm -4000\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command find / -perm 644\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $find = /\ncommand ([^ \t]*\/)?(busybox )?find [^\t]*-perm [-\/+]?([246]000|[ug][=+]s)/
        $getcap = /\ncommand ([^ \t]*\/)?(busybox )?getcap -r/
    condition:
        any of them
}

rule switches_account
{
    meta:
        title = "Switches to another account"
        severity = "info"
        tactic = "privilege-escalation"
        attack = "T1078.003"
        target = "behaviour"
        example = "exec /usr/bin/su\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/sum\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nexec \/usr\/s?bin\/su\t/
    condition:
        $seen
}

rule ptrace_injection
{
    meta:
        title = "Writes into a process that it did not start"
        severity = "high"
        tactic = "privilege-escalation"
        attack = "T1055.008"
        target = "behaviour"
        example = "ptrace other\tresult=ok\trole=other\trequest=poke\tby=/tmp/a"
        near_miss = "ptrace own\tresult=ok\trole=other\trequest=poke\tby=/tmp/a"
    strings:
        $poke = /\nptrace (other|init)\t[^\n]*request=(poke|setregs)/
        $direct = /\nmemory_write (other|init)\t/
    condition:
        any of them
}

rule ptrace_attach
{
    meta:
        title = "Attaches to a process that it did not start"
        severity = "low"
        tactic = "privilege-escalation"
        attack = "T1055.008"
        target = "behaviour"
        example = "ptrace other\tresult=ok\trole=other\trequest=attach\tby=/tmp/a"
        near_miss = "ptrace own\tresult=ok\trole=other\trequest=attach\tby=/tmp/a"
    strings:
        $seen = /\nptrace (other|init)\t[^\n]*request=attach/
    condition:
        $seen
}

rule proc_memory_write
{
    meta:
        title = "Opens a process's memory for writing"
        severity = "medium"
        tactic = "privilege-escalation"
        attack = "T1055.009"
        target = "behaviour"
        example = "modify /proc/1/mem\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /proc/1/maps\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/proc\/[0-9]+\/mem\t/
    condition:
        $seen
}

rule namespace_escape
{
    meta:
        title = "Enters another process's namespaces"
        severity = "info"
        tactic = "privilege-escalation"
        attack = "T1611"
        target = "behaviour"
        example = "setns setns\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "unshare other\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nsetns /
    condition:
        $seen
}

rule user_namespace
{
    meta:
        title = "Makes a user namespace, as many exploits begin by doing"
        severity = "info"
        tactic = "privilege-escalation"
        attack = "T1068 T1611"
        target = "behaviour"
        example = "unshare user\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "unshare other\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nunshare user\t/
    condition:
        $seen
}
