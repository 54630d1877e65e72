// Behaviour rules for the tactic "defense-impairment". docs/rules.md explains the format.

rule logs_wiped
{
    meta:
        title = "Wipes system logs"
        severity = "high"
        tactic = "defense-impairment"
        attack = "T1685.006"
        target = "behaviour"
        example = "truncate /var/log/wtmp\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "delete /var/log/syslog.4.gz\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $removed = /\n(delete|truncate|symlink) (\/var\/log\/(syslog|messages|secure|auth\.log|kern\.log|daemon\.log|user\.log|cron(\.log)?|wtmp|btmp|lastlog|faillog|audit\/[^\t]+|journal\/[^\t]+)|\/run\/(utmp|log\/journal\/[^\t]+))\tresult=\w+\trole=(other|shell)\t/
        $shredded = /\ncommand ([^ \t]*\/)?(busybox )?shred [^\t]*\/var\/log\//
        $vacuumed = /\ncommand ([^ \t]*\/)?(busybox )?journalctl [^\t]*--vacuum-(time=[01]s?|size=[01][KM]?)\b/
    condition:
        any of them
}

rule history_disabled
{
    meta:
        title = "Turns off the shell history"
        severity = "low"
        tactic = "defense-impairment"
        attack = "T1690 T1070.003"
        target = "behaviour"
        example = "environment HISTFILE=/dev/null\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "environment HISTSIZE=1000\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $variable = /\n(environment|use|text|statement) [^\t]*(HISTFILE=\/dev\/null|HIST(FILE)?SIZE=0|unset HISTFILE|set \+o history|HISTIGNORE=.?\*)/
    condition:
        $variable
}

rule firewall_disabled
{
    meta:
        title = "Turns off the firewall"
        severity = "medium"
        tactic = "defense-impairment"
        attack = "T1686"
        target = "behaviour"
        example = "command iptables -F\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command iptables -L -n\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $flush = /\ncommand ([^ \t]*\/)?(busybox )?ip6?tables(-[a-z]+)? ([^\t]* )?(-F|--flush)(\t| -)/
        $nft = /\ncommand ([^ \t]*\/)?(busybox )?nft flush ruleset/
        $ufw = /\ncommand ([^ \t]*\/)?(busybox )?ufw (--force )?(disable|reset)/
        $service = /\ncommand ([^ \t]*\/)?(busybox )?(systemctl|service) [^\t]*((stop|disable|mask) (ufw|firewalld|iptables|nftables)|(ufw|firewalld|iptables) stop)/
    condition:
        any of them
}

rule firewall_changed
{
    meta:
        title = "Changes firewall rules"
        severity = "info"
        tactic = "defense-impairment"
        attack = "T1686"
        target = "behaviour"
        example = "command iptables -A INPUT -j DROP\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command iptables -S\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $iptables = /\ncommand ([^ \t]*\/)?(busybox )?ip6?tables(-[a-z]+)? ([^\t]* )?-[AIDP] /
        $nft = /\ncommand ([^ \t]*\/)?(busybox )?nft (add|insert|delete|-f)/
        $ufw = /\n(modify \/etc\/(default\/)?ufw|exec \/usr\/sbin\/ufw)/
    condition:
        any of them
}

rule security_tool_disabled
{
    meta:
        title = "Turns off a security or logging tool"
        severity = "medium"
        tactic = "defense-impairment"
        attack = "T1685"
        target = "behaviour"
        example = "command systemctl stop auditd\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command systemctl status auditd\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $service = /\ncommand ([^ \t]*\/)?(busybox )?systemctl [^\t]*(stop|disable|mask) (auditd|apparmor|falcon-sensor|falco|osqueryd|wazuh-agent|ossec|clamav[a-z-]*|cbdaemon|aliyun[a-z.-]*|aegis|rsyslog|syslog|systemd-journald)/
        $legacy = /\ncommand [^\t]*service (auditd|apparmor|falcon-sensor|falco|osqueryd|wazuh-agent|ossec|clamav[a-z-]*|cbdaemon|aliyun[a-z.-]*|aegis|rsyslog|syslog|systemd-journald) stop/
        $killed = /\ncommand ([^ \t]*\/)?(busybox )?(pkill|killall) ([^\t]* )?(auditd|apparmor|falcon-sensor|falco|osqueryd|wazuh-agent|ossec|clamav[a-z-]*|cbdaemon|aliyun[a-z.-]*|aegis|rsyslog|syslog|systemd-journald)/
        $selinux = /\n(modify (\/etc\/selinux\/config|\/sys\/fs\/selinux\/enforce|\/proc\/sys\/kernel\/(randomize_va_space|yama\/ptrace_scope|nmi_watchdog))\t|exec [^\t]*\/(setenforce|aa-teardown|aa-disable)\t)/
    condition:
        any of them
}

rule logging_configuration
{
    meta:
        title = "Changes the logging settings"
        severity = "low"
        tactic = "defense-impairment"
        attack = "T1685"
        target = "behaviour"
        example = "modify /etc/rsyslog.conf\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "modify /etc/rsyslog.d/app.conf\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(modify|delete) \/etc\/(rsyslog\.conf|syslog\.conf|syslog-ng\/|systemd\/journald\.conf)[^\t]*\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule audit_configuration
{
    meta:
        title = "Changes the audit system"
        severity = "low"
        tactic = "defense-impairment"
        attack = "T1685.004"
        target = "behaviour"
        example = "modify /etc/audit/audit.rules\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/audit/audit.rules\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $file = /\n(modify|delete) \/etc\/(audit\/|audisp\/|libaudit\.conf)/
        $tool = /\nexec [^\t]*\/auditctl\t/
    condition:
        any of them
}

// Bots for small devices do this so that the device cannot restart itself clean.
rule watchdog_disabled
{
    meta:
        title = "Takes over the hardware watchdog"
        severity = "medium"
        tactic = "defense-impairment"
        attack = "T1685"
        target = "behaviour"
        example = "modify /dev/watchdog\tresult=ENOENT\trole=other\tby=/tmp/a"
        near_miss = "read /proc/sys/kernel/watchdog\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/dev\/(misc\/)?watchdog/
    condition:
        $seen
}

rule sandbox_tampering
{
    meta:
        title = "Attacks the sandbox's agent or tracer"
        severity = "high"
        tactic = "defense-impairment"
        attack = "T1685"
        target = "behaviour"
        example = "tamper signal the agent\tresult=EPERM\trole=other\tby=/tmp/a"
        near_miss = "kill own\tresult=ok\trole=other\tsignal=SIGTERM\tby=/tmp/a"
    strings:
        $seen = /\ntamper /
    condition:
        $seen
}

rule immutable_file
{
    meta:
        title = "Makes a file immutable"
        severity = "medium"
        tactic = "defense-impairment"
        attack = "T1222.002"
        target = "behaviour"
        example = "attributes /etc/cron.d/x\tresult=ok\trole=other\tflags=immutable\tby=/tmp/a"
        near_miss = "attributes /etc/cron.d/x\tresult=ok\trole=other\tflags=none\tby=/tmp/a"
    strings:
        $call = /\nattributes [^\t]*\t[^\n]*flags=immutable/
        $tool = /\nuse ([^ \t]*\/)?(busybox )?chattr (-\w+ )*\+[a-zA-Z]*i/
    condition:
        any of them
}

rule changes_permissions
{
    meta:
        title = "Changes file permissions"
        severity = "info"
        tactic = "defense-impairment"
        attack = "T1222.002"
        target = "behaviour"
        example = "chmod /tmp/x\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "chmod /etc/passwd+\tresult=ok\trole=auth\tby=/tmp/a"
    strings:
        $call = /\n(chmod|chown|attributes) [^\t]*\tresult=\w+\trole=(other|shell)\t/
        // These look at a file first, and make no such call if it is missing.
        $tool = /\nuse ([^ \t]*\/)?(busybox )?(chmod|chown|chgrp|chattr|setfacl) [^\t]*\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule root_certificate
{
    meta:
        title = "Installs a root certificate"
        severity = "low"
        tactic = "defense-impairment"
        attack = "T1553.004"
        target = "behaviour"
        example = "modify /usr/local/share/ca-certificates/x.crt\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/ssl/certs/ca-certificates.crt\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify (\/usr\/(local\/)?share\/ca-certificates|\/etc\/ssl\/certs|\/etc\/pki\/ca-trust)\/[^\t]*\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule audit_tool
{
    meta:
        title = "Looks for the audit system's controls"
        severity = "info"
        tactic = "defense-impairment"
        attack = "T1685.004"
        target = "behaviour"
        example = "find /usr/bin/auditctl\tresult=ENOENT"
        near_miss = "read /usr/share/doc/auditctl\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(auditctl)\t/
    condition:
        $tool
}

rule firewall_tool
{
    meta:
        title = "Looks for a firewall's controls"
        severity = "info"
        tactic = "defense-impairment"
        attack = "T1686"
        target = "behaviour"
        example = "find /usr/bin/ufw\tresult=ENOENT"
        near_miss = "read /usr/share/doc/ufw\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(ufw|firewall-cmd)\t/
    condition:
        $tool
}

rule history_filtered
{
    meta:
        title = "Keeps commands out of the history"
        severity = "info"
        tactic = "defense-impairment"
        attack = "T1690"
        target = "behaviour"
        example = "environment HISTCONTROL=ignoreboth\tresult=ok"
        near_miss = "environment HISTSIZE=1000\tresult=ok"
    strings:
        $seen = /\n(environment|statement|text) [^\t]*HIST(CONTROL=ignore(space|both)|IGNORE=)/
    condition:
        $seen
}

rule logs_overwritten
{
    meta:
        title = "Writes over a log of the system"
        severity = "medium"
        tactic = "defense-impairment"
        attack = "T1685.006 T1070"
        target = "behaviour"
        example = "open /var/log/wtmp\tresult=ok\trole=other\taccess=write\tby=/tmp/a"
        near_miss = "open /var/log/syslog\tresult=ok\trole=other\taccess=append\tby=/tmp/a"
    strings:
        $opened = /\nopen \/var\/log\/(syslog|messages|secure|auth\.log|kern\.log|cron(\.log)?|wtmp|btmp|lastlog|audit\/[^\t]+)\tresult=\w+\trole=(other|shell)\taccess=write\tby=\/([^u]|usr\/bin\/(dd|shred|bash|dash|tee|cp|python|perl))/
        $made = /\n(create|rename) \/var\/log\/(syslog|messages|secure|auth\.log|kern\.log|wtmp|btmp|lastlog|audit\/[^\t]+)\tresult=\w+\trole=(other|shell)\t([^\n]*\t)?by=\/([^u]|usr\/bin\/(dd|truncate|sed|bash|dash|tee|cp|mv|python|perl))/
    condition:
        any of them
}

rule kernel_log_cleared
{
    meta:
        title = "Clears the kernel's log"
        severity = "low"
        tactic = "defense-impairment"
        attack = "T1685.006"
        target = "behaviour"
        example = "clear_kernel_log syslog\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /dev/kmsg\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nclear_kernel_log /
    condition:
        $seen
}

rule memory_traces_dropped
{
    meta:
        title = "Turns swap off, or drops the kernel's caches"
        severity = "info"
        tactic = "defense-impairment"
        attack = "T1685 T1070"
        target = "behaviour"
        example = "swap_off /swapfile\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "swap_on /swapfile\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $call = /\nswap_off /
        $tool = /\nuse ([^ \t]*\/)?(busybox )?swapoff[ \t]/
        $caches = /\nmodify \/proc\/sys\/vm\/drop_caches\t/
    condition:
        any of them
}

rule kernel_safeguard_changed
{
    meta:
        title = "Changes a safeguard of the kernel"
        severity = "low"
        tactic = "defense-impairment"
        attack = "T1685 T1529"
        target = "behaviour"
        example = "modify /proc/sys/kernel/sysrq\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /proc/sys/kernel/sysrq\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $now = /\nmodify \/proc\/sys\/(kernel\/(sysrq|kptr_restrict|dmesg_restrict|modules_disabled|printk|panic)|fs\/(protected_[a-z]+|suid_dumpable))\tresult=\w+\trole=(other|shell)\t/
        $at_boot = /\ntext kernel\.(sysrq|randomize_va_space|yama\.ptrace_scope|nmi_watchdog) ?=[^\t]*\t[^\n]*in=\/etc\/sysctl/
    condition:
        any of them
}

rule mount_weakened
{
    meta:
        title = "Changes the flags of a mount"
        severity = "info"
        tactic = "defense-impairment"
        attack = "T1685 T1222.002"
        target = "behaviour"
        example = "mount_flags /tmp\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "mount /mnt\tresult=ok\trole=other\tsource=/dev/vdb\tby=/tmp/a"
    strings:
        $call = /\nmount_flags /
        $tool = /\nuse ([^ \t]*\/)?(busybox )?mount [^\t]*remount/
    condition:
        any of them
}
