// Behaviour rules for the tactic "discovery". docs/rules.md explains the format.

rule system_discovery
{
    meta:
        title = "Looks up system information"
        severity = "info"
        tactic = "discovery"
        attack = "T1082"
        target = "behaviour"
        example = "exec /usr/bin/uname\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec \/usr\/s?bin\/(uname|hostname|hostnamectl|lscpu|lsb_release|uptime|free|nproc|dmidecode)\t/
        $file = /\n(read|list) (\/proc\/(cpuinfo|version)|\/usr\/lib\/os-release|\/etc\/(issue|[a-z]+[-_](release|version)|machine-id))\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule user_discovery
{
    meta:
        title = "Looks up who is logged in"
        severity = "info"
        tactic = "discovery"
        attack = "T1033"
        target = "behaviour"
        example = "exec /usr/bin/whoami\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec \/usr\/s?bin\/(whoami|id|who|w|users|last|lastlog|logname)\t/
    condition:
        $tool
}

rule account_discovery
{
    meta:
        title = "Lists local accounts"
        severity = "info"
        tactic = "discovery"
        attack = "T1087.001"
        target = "behaviour"
        example = "command cat /etc/passwd\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/passwd\tresult=ok\trole=other\tby=/usr/bin/ls"
    strings:
        $tool = /\n(command|statement) [^\t]*(getent passwd|\/etc\/passwd|compgen -u)/
        $file = /\nread \/etc\/passwd\t[^\n]*by=\/usr\/bin\/(cat|grep|[gm]?awk|cut)/
    condition:
        any of them
}

rule group_discovery
{
    meta:
        title = "Lists local groups"
        severity = "info"
        tactic = "discovery"
        attack = "T1069.001"
        target = "behaviour"
        example = "command getent group\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\ncommand ([^\t]*(getent group|\/etc\/group)|groups\b)/
    condition:
        $tool
}

rule process_discovery
{
    meta:
        title = "Lists processes"
        severity = "info"
        tactic = "discovery"
        attack = "T1057"
        target = "behaviour"
        example = "list /proc\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "list /proc/1/fd\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec \/usr\/s?bin\/(ps|top|pgrep|pidof|pstree)\t/
        $file = /\nlist \/proc\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule file_discovery
{
    meta:
        title = "Lists files and folders"
        severity = "info"
        tactic = "discovery"
        attack = "T1083"
        target = "behaviour"
        example = "exec /usr/bin/find\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec \/usr\/s?bin\/(find|ls|locate|tree|du)\t/
        $file = /\nlist (\/|\/home|\/root|\/home\/[^\/\t]+|\/etc)\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule network_configuration_discovery
{
    meta:
        title = "Looks up the network settings"
        severity = "info"
        tactic = "discovery"
        attack = "T1016"
        target = "behaviour"
        example = "exec /usr/bin/ip\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec \/usr\/s?bin\/(ip|ifconfig|route|arp)\t/
        $file = /\n(read|list) (\/proc\/([0-9]+\/)?net\/(route|dev|if_inet6|fib_trie)|\/sys\/class\/net)\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule internet_check
{
    meta:
        title = "Checks its internet access or its public address"
        severity = "info"
        tactic = "discovery"
        attack = "T1016.001"
        target = "behaviour"
        example = "exec /usr/bin/ping\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec \/usr\/s?bin\/ping\t/
        $file = /\ndns ([a-z0-9]+\.)?(ipify\.org|ifconfig\.(me|co)|icanhazip\.com|ipinfo\.io|ip-api\.com|checkip\.[a-z.]+)\t/
    condition:
        any of them
}

rule connection_discovery
{
    meta:
        title = "Lists network connections"
        severity = "info"
        tactic = "discovery"
        attack = "T1049"
        target = "behaviour"
        example = "exec /usr/bin/ss\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec \/usr\/s?bin\/(ss|netstat|lsof)\t/
        $file = /\n(read|list) (\/proc\/([0-9]+\/)?net\/(tcp6?|udp6?))\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule remote_system_discovery
{
    meta:
        title = "Looks for other machines"
        severity = "info"
        tactic = "discovery"
        attack = "T1018"
        target = "behaviour"
        example = "read /root/.ssh/known_hosts\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /root/.ssh/known_hosts\tresult=ok\trole=ssh\tby=/tmp/a"
    strings:
        $tool = /\ncommand ([^ \t]*\/)?(busybox )?(arp|ip n[a-z]*)[ \t]/
        $file = /\n(read|list) (\/proc\/([0-9]+\/)?net\/arp|[^\t]*\/\.ssh\/(known_hosts|config))\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule service_discovery
{
    meta:
        title = "Lists services"
        severity = "info"
        tactic = "discovery"
        attack = "T1007"
        target = "behaviour"
        example = "command systemctl list-units\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\ncommand ([^ \t]*\/)?(systemctl( -[^ \t]+)*(\t| (list-|status))|[^\t]*service --status-all)/
    condition:
        $tool
}

rule software_discovery
{
    meta:
        title = "Lists installed software"
        severity = "info"
        tactic = "discovery"
        attack = "T1518"
        target = "behaviour"
        example = "command dpkg -l\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\ncommand ([^ \t]*\/)?(busybox )?(dpkg (-l|--list|--get-selections)|dpkg-query|apt list|rpm -qa|pip3? (list|freeze))[ \t]/
        $file = /\n(read|list) (\/var\/lib\/dpkg\/status)\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule security_software_discovery
{
    meta:
        title = "Looks for security software"
        severity = "info"
        tactic = "discovery"
        attack = "T1518.001"
        target = "behaviour"
        example = "command pgrep falcon\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command pgrep nginx\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\ncommand ([^ \t]*\/)?(busybox )?([ep]?grep|pidof|which) [^\t]*(falcon|osquery|auditd|clamd|wazuh|ossec|cbagent|sentinel|td-agent|auditbeat)/
    condition:
        $tool
}

rule password_policy_discovery
{
    meta:
        title = "Reads the password policy"
        severity = "info"
        tactic = "discovery"
        attack = "T1201"
        target = "behaviour"
        example = "read /etc/login.defs\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/login.defs\tresult=ok\trole=auth\tby=/tmp/a"
    strings:
        $tool = /\ncommand ([^ \t]*\/)?(busybox )?chage -l/
        $file = /\nread \/etc\/(login\.defs|security\/pwquality\.conf|pam\.d\/(common-password|system-auth))\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule time_discovery
{
    meta:
        title = "Looks up the time"
        severity = "info"
        tactic = "discovery"
        attack = "T1124"
        target = "behaviour"
        example = "exec /usr/bin/date\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec \/usr\/s?bin\/(date|timedatectl|hwclock)\t/
    condition:
        $tool
}

rule location_discovery
{
    meta:
        title = "Looks up the language or time zone"
        severity = "info"
        tactic = "discovery"
        attack = "T1614 T1614.001"
        target = "behaviour"
        example = "exec /usr/bin/locale\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec \/usr\/s?bin\/(locale|localectl)\t/
        $file = /\n(read|list) (\/etc\/(timezone|default\/locale|locale\.conf))\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule storage_discovery
{
    meta:
        title = "Lists disks"
        severity = "info"
        tactic = "discovery"
        attack = "T1680"
        target = "behaviour"
        example = "exec /usr/bin/df\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec \/usr\/s?bin\/(df|lsblk|fdisk|blkid|findmnt)\t/
        $file = /\n(read|list) (\/proc\/partitions)\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule share_discovery
{
    meta:
        title = "Looks for network shares"
        severity = "info"
        tactic = "discovery"
        attack = "T1135"
        target = "behaviour"
        example = "read /etc/exports\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec [^\t]*\/(showmount|smbclient|smbstatus)\t/
        $file = /\n(read|list) (\/etc\/(exports|samba\/smb\.conf))\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule driver_discovery
{
    meta:
        title = "Lists kernel modules"
        severity = "info"
        tactic = "discovery"
        attack = "T1652"
        target = "behaviour"
        example = "read /proc/modules\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $file = /\n(read|list) (\/proc\/modules)\tresult=\w+\trole=(other|shell)\t/
    condition:
        $file
}

rule device_discovery
{
    meta:
        title = "Lists devices"
        severity = "info"
        tactic = "discovery"
        attack = "T1120"
        target = "behaviour"
        example = "exec /usr/bin/lspci\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec \/usr\/s?bin\/(lspci|lsusb|lshw)\t/
        $file = /\n(read|list) (\/sys\/bus\/(usb|pci)\/devices)\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule log_discovery
{
    meta:
        title = "Reads system logs"
        severity = "info"
        tactic = "discovery"
        attack = "T1654"
        target = "behaviour"
        example = "read /var/log/auth.log\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nexec \/usr\/s?bin\/(journalctl|dmesg)\t/
        $file = /\n(read|list) (\/var\/log\/(auth\.log|syslog|secure|messages))\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule browser_discovery
{
    meta:
        title = "Looks at a browser's bookmarks or history"
        severity = "info"
        tactic = "discovery"
        attack = "T1217"
        target = "behaviour"
        example = "read /root/.mozilla/a/places.sqlite\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\ncommand ([^ \t]*\/)?(busybox )?find [^\t]*(places\.sqlite|Bookmarks)/
        $file = /\n(read|list) ([^\t]*\/(places\.sqlite|Bookmarks|History))\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule container_discovery
{
    meta:
        title = "Checks whether it is in a container"
        severity = "info"
        tactic = "discovery"
        attack = "T1613"
        target = "behaviour"
        example = "read /proc/1/cgroup\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/true\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $file = /\n(read|list) (\/\.dockerenv|\/proc\/1\/cgroup)\tresult=\w+\trole=(other|shell)\t/
    condition:
        $file
}

rule network_scan
{
    meta:
        title = "Scans the network"
        severity = "medium"
        tactic = "discovery"
        attack = "T1046"
        target = "behaviour"
        example = "flow tcp:192.0.2.1:23\tresult=ok\trole=other\tsummary=scan of 300 targets\tby=/tmp/a"
        near_miss = "flow tcp:192.0.2.1:23\tresult=ok\trole=other\tsummary=none\tby=/tmp/a"
    strings:
        $seen = /\nflow [^\t]*\t[^\n]*summary=scan/
    condition:
        $seen
}

rule cloud_tool
{
    meta:
        title = "Looks for a cloud command line"
        severity = "info"
        tactic = "discovery"
        attack = "T1580 T1526"
        target = "behaviour"
        example = "find /usr/bin/aws\tresult=ENOENT"
        near_miss = "read /usr/share/doc/aws\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(aws|az|gcloud|gsutil)\t/
    condition:
        $tool
}

rule directory_tool
{
    meta:
        title = "Looks for a directory client"
        severity = "info"
        tactic = "discovery"
        attack = "T1087.002 T1069.002"
        target = "behaviour"
        example = "find /usr/bin/ldapsearch\tresult=ENOENT"
        near_miss = "read /usr/share/doc/ldapsearch\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(ldapsearch|ldapdomaindump|adcli)\t/
    condition:
        $tool
}

rule share_tool
{
    meta:
        title = "Looks for a file-sharing client"
        severity = "info"
        tactic = "discovery"
        attack = "T1135"
        target = "behaviour"
        example = "find /usr/bin/smbstatus\tresult=ENOENT"
        near_miss = "read /usr/share/doc/smbstatus\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(smbstatus|smbclient|showmount)\t/
    condition:
        $tool
}

rule scanner_tool
{
    meta:
        title = "Looks for a network scanner"
        severity = "info"
        tactic = "discovery"
        attack = "T1046"
        target = "behaviour"
        example = "find /usr/bin/nmap\tresult=ENOENT"
        near_miss = "read /usr/share/doc/nmap\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(nmap|masscan|zmap|pnscan)\t/
    condition:
        $tool
}

rule local_port_scan
{
    meta:
        title = "Tries many ports on this host"
        severity = "info"
        tactic = "discovery"
        attack = "T1046"
        target = "behaviour"
        example = "connect tcp:127.0.0.1:{n}\tresult=ECONNREFUSED"
        near_miss = "connect tcp:127.0.0.1:1\tresult=ok"
    strings:
        $seen = /\nconnect tcp:127\.[0-9.]+:[0-9]+\t/
    condition:
        #seen >= 20
}

rule asks_location
{
    meta:
        title = "Asks a service where it is"
        severity = "info"
        tactic = "discovery"
        attack = "T1614"
        target = "behaviour"
        example = "dns ipinfo.example\tresult=ok"
        near_miss = "dns a.example\tresult=ok"
    strings:
        $seen = /\ndns [^\t]*(ipinfo|ip-api|geoip|ipapi|ipwho)/
    condition:
        $seen
}

rule module_discovery
{
    meta:
        title = "Lists the kernel's modules"
        severity = "info"
        tactic = "discovery"
        attack = "T1082 T1652 T1497.001"
        target = "behaviour"
        example = "read /proc/modules\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /proc/meminfo\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $file = /\n(read|list) (\/proc\/modules|\/sys\/module|\/usr\/lib\/modules(\/[^\/\t]+)?)\tresult=\w+\trole=(other|shell)\t/
        $tool = /\nuse ([^ \t]*\/)?(busybox )?(lsmod|modinfo|kmod list)[ \t]/
    condition:
        any of them
}

rule sudo_rights_discovery
{
    meta:
        title = "Finds out who may use sudo"
        severity = "info"
        tactic = "discovery"
        attack = "T1087.001 T1069.001 T1548.003"
        target = "behaviour"
        example = "read /etc/sudoers\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/sudo.conf\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $file = /\n(read|list) \/etc\/sudoers(\.d(\/[^\t]*)?)?\tresult=\w+\trole=(other|shell)\t/
        $tool = /\nuse ([^ \t]*\/)?(busybox )?sudo (-[a-zA-Z]+ )*(-[nS]*l|--list)/
    condition:
        any of them
}

rule startup_discovery
{
    meta:
        title = "Looks at what starts by itself"
        severity = "info"
        tactic = "discovery"
        attack = "T1007 T1518 T1083"
        target = "behaviour"
        example = "list /etc/cron.d\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "list /etc/default\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $folder = /\nlist (\/etc\/(cron\.[a-z]+|init\.d|rc[0-6S]\.d|systemd\/system|xdg\/autostart|profile\.d)|\/var\/spool\/cron[^\t]*|[^\t]*\/\.config\/autostart)\tresult=\w+\trole=other\tby=\/([^u]|usr\/bin\/(ls|find|python|perl|grep))/
        $file = /\nread (\/etc\/(crontab|rc\.local|profile|bash\.bashrc)|[^\t]*\/\.(bashrc|bash_profile|profile))\tresult=\w+\trole=other\t/
        $tool = /\nuse ([^ \t]*\/)?(busybox )?(crontab (-u [^ ]+ )?-l|atq)/
    condition:
        any of them
}

rule login_discovery
{
    meta:
        title = "Finds out who is or was logged in"
        severity = "info"
        tactic = "discovery"
        attack = "T1033 T1087.001 T1049"
        target = "behaviour"
        example = "read /run/utmp\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /run/motd\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread (\/run\/utmp|\/var\/log\/(wtmp|btmp|lastlog))\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule environment_discovery
{
    meta:
        title = "Reads the variables of a process"
        severity = "info"
        tactic = "discovery"
        attack = "T1082 T1552.001 T1057"
        target = "behaviour"
        example = "read /proc/1/environ\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /proc/1/status\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $file = /\nread \/proc\/[0-9]+\/environ\tresult=\w+\trole=(other|shell)\t/
        $tool = /\nuse ([^ \t]*\/)?(busybox )?(printenv|env)\t/
    condition:
        any of them
}

rule wifi_discovery
{
    meta:
        title = "Looks for wireless networks and their keys"
        severity = "info"
        tactic = "discovery"
        attack = "T1016.002"
        target = "behaviour"
        example = "list /etc/NetworkManager/system-connections\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "list /etc/network\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $file = /\n(read|list) (\/etc\/(NetworkManager\/system-connections|wpa_supplicant)|\/proc\/([0-9]+\/)?net\/wireless)/
        $tool = /\n(exec|find) [^\t]*\/(iwlist|iwconfig|iw|nmcli)\t/
    condition:
        any of them
}

rule virtual_machine_discovery
{
    meta:
        title = "Lists virtual machines"
        severity = "info"
        tactic = "discovery"
        attack = "T1673"
        target = "behaviour"
        example = "exec /usr/bin/virsh\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/vi\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(virsh|VBoxManage|esxcli|vim-cmd|vmrun)\t/
        $file = /\nlist \/(etc\/libvirt|var\/lib\/libvirt|vmfs\/volumes)/
    condition:
        any of them
}

rule backup_software_discovery
{
    meta:
        title = "Looks for backup software"
        severity = "info"
        tactic = "discovery"
        attack = "T1518.002"
        target = "behaviour"
        example = "search pgrep veeam\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "search pgrep nginx\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(search|find) [^\t]*(veeam|bacula|bareos|restic|borg|acronis|commvault)/
    condition:
        $seen
}

rule window_discovery
{
    meta:
        title = "Lists the windows on the screen"
        severity = "info"
        tactic = "discovery"
        attack = "T1010"
        target = "behaviour"
        example = "exec /usr/bin/wmctrl\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/wc\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(exec|find) [^\t]*\/(wmctrl|xwininfo|xlsclients|xprop)\t/
    condition:
        $seen
}
