// Behaviour rules for the tactic "stealth". docs/rules.md explains the format.

rule self_deletion
{
    meta:
        title = "Deletes its own program"
        severity = "medium"
        tactic = "stealth"
        attack = "T1070.004"
        target = "behaviour"
        example = "delete /home/deploy/incoming/x\tresult=ok\trole=other\torigin=sample\tby=/tmp/a"
        near_miss = "delete /tmp/build.o\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
    strings:
        $sample = /\ndelete [^\t]*\t[^\n]*origin=sample/
        $running = /\ndelete [^\t]*\t[^\n]*running=yes/
    condition:
        any of them
}

rule deletes_files
{
    meta:
        title = "Deletes files"
        severity = "info"
        tactic = "stealth"
        attack = "T1070.004"
        target = "behaviour"
        example = "delete /tmp/x\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "delete /tmp/x\tresult=ENOENT\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ndelete [^\t]*\tresult=ok\trole=(other|shell)\t/
    condition:
        $seen
}

rule runs_from_memory
{
    meta:
        title = "Runs a program that is not on disk"
        severity = "high"
        tactic = "stealth"
        attack = "T1620 T1027.011"
        target = "behaviour"
        example = "exec /memfd:x\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "memfd x\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $memfd = /\n(exec|script) \/memfd:/
        $deleted = /\nexec [^\t]*\t[^\n]*deleted=yes/
    condition:
        any of them
}

rule shared_memory_program
{
    meta:
        title = "Runs a file from shared memory"
        severity = "low"
        tactic = "stealth"
        attack = "T1027.011"
        target = "behaviour"
        example = "exec /dev/shm/x\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "write /dev/shm/x\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(exec|script) \/dev\/shm\//
    condition:
        $seen
}

rule history_cleared
{
    meta:
        title = "Clears the shell history"
        severity = "medium"
        tactic = "stealth"
        attack = "T1070.003"
        target = "behaviour"
        example = "delete /root/.bash_history\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "write /root/.bash_history\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(delete|truncate|symlink) [^\t]*\/\.(bash|zsh|sh|ash|python|mysql)_history\t/
    condition:
        $seen
}

rule timestomping
{
    meta:
        title = "Backdates a file that it wrote"
        severity = "low"
        tactic = "stealth"
        attack = "T1070.006"
        target = "behaviour"
        example = "times /usr/bin/x\tresult=ok\trole=other\torigin=dropped\twhen=chosen\tby=/usr/bin/touch"
        near_miss = "times /usr/bin/x\tresult=ok\trole=other\torigin=dropped\twhen=now\tby=/usr/bin/touch"
    strings:
        $seen = /\ntimes (\/etc|\/usr\/s?bin|\/usr\/lib|\/tmp|\/var\/tmp|\/dev\/shm)\/[^\t]*\tresult=ok\trole=other\torigin=(dropped|downloaded)\twhen=chosen\tby=\/([^u]|usr\/bin\/(touch|python|perl))/
    condition:
        $seen
}

rule sets_file_times
{
    meta:
        title = "Sets a file's times"
        severity = "info"
        tactic = "stealth"
        attack = "T1070.006"
        target = "behaviour"
        example = "times /srv/x\tresult=ok\trole=other\torigin=system\twhen=chosen\tby=/tmp/a"
        near_miss = "times /srv/x\tresult=ok\trole=other\torigin=system\twhen=now\tby=/tmp/a"
    strings:
        $seen = /\ntimes [^\t]*\tresult=\w+\trole=(other|shell)\torigin=\w+\twhen=chosen/
    condition:
        $seen
}

rule mailbox_cleared
{
    meta:
        title = "Clears a mailbox"
        severity = "low"
        tactic = "stealth"
        attack = "T1070.008"
        target = "behaviour"
        example = "delete /var/mail/root\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /var/mail/root\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(delete|truncate) \/var\/(spool\/)?mail\/[^\t]*\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule clock_change
{
    meta:
        title = "Sets the clock"
        severity = "low"
        tactic = "stealth"
        attack = "T1070.006"
        target = "behaviour"
        example = "set_clock clock_settime\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/localtime\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nset_clock /
    condition:
        $seen
}

rule hidden_file
{
    meta:
        title = "Creates a hidden file or folder"
        severity = "info"
        tactic = "stealth"
        attack = "T1564.001"
        target = "behaviour"
        example = "create /tmp/.x\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "create /root/.config/x\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(create|mkdir|rename) [^\t]*\/\.[^\/\t]+\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule hidden_program
{
    meta:
        title = "Runs a hidden file that it wrote"
        severity = "low"
        tactic = "stealth"
        attack = "T1564.001"
        target = "behaviour"
        example = "exec /tmp/.x\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
        near_miss = "exec /tmp/x\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
    strings:
        $name = /\n(exec|script) [^\t]*\/\.[^\/\t]+\t[^\n]*origin=dropped/
        $folder = /\n(exec|script) (\/tmp|\/var\/tmp|\/dev\/shm|\/run\/shm)\/([^\t]*\/)?\.[^\t]*\t[^\n]*origin=dropped/
    condition:
        any of them
}

rule kernel_thread_name
{
    meta:
        title = "Names itself like a kernel thread"
        severity = "medium"
        tactic = "stealth"
        attack = "T1036.004 T1036.011"
        target = "behaviour"
        example = "set_name [kworker/0:1]\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "set_name worker-1\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $renamed = /\nset_name (\[[a-z][^\t]*\]|kworker|kthreadd|ksoftirqd|kswapd|migration\/|rcu_|watchdog\/)/
        $started = /\ncommand ([^ \t]*\/)?(\[[a-z][^\t]*\]|kworker|kthreadd|ksoftirqd|kswapd|migration\/|rcu_|watchdog\/)/
        $comm = /\nexec [^\t]*\/(\[[a-z][^\t]*\]|kworker|kthreadd|ksoftirqd|kswapd|migration\/|rcu_|watchdog\/)[^\t]*\t[^\n]*origin=(dropped|downloaded)/
    condition:
        any of them
}

rule system_name
{
    meta:
        title = "Runs its own program under a system name"
        severity = "medium"
        tactic = "stealth"
        attack = "T1036.005 T1036.003"
        target = "behaviour"
        example = "exec /tmp/crond\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
        near_miss = "exec /usr/sbin/cron\tresult=ok\trole=other\torigin=system\tby=/tmp/a"
    strings:
        $seen = /\nexec (\/tmp|\/var\/tmp|\/dev\/shm|\/root|\/home)\/([^\t]*\/)?\.?(sshd|crond?|systemd(-[a-z]+)?|init|rsyslogd|dbus-daemon|udevd|agetty)\t[^\n]*origin=(dropped|downloaded)/
    condition:
        $seen
}

rule renames_itself
{
    meta:
        title = "Changes its process name"
        severity = "info"
        tactic = "stealth"
        attack = "T1036.004"
        target = "behaviour"
        example = "set_name x\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "set_name (sd-pam)\tresult=ok\trole=other\tby=/usr/lib/systemd/systemd"
    strings:
        $call = /\nset_name [^\t]*\tresult=\w+\trole=(other|shell)\tby=\/([^u]|usr\/bin\/(python|perl))/
        $file = /\nmodify \/proc\/[0-9]+\/(task\/[0-9]+\/)?comm\t/
    condition:
        any of them
}

rule deceptive_file_name
{
    meta:
        title = "Runs a file with a deceptive name"
        severity = "low"
        tactic = "stealth"
        attack = "T1036.006 T1036.007"
        target = "behaviour"
        example = "exec /tmp/a.pdf\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
        near_miss = "exec /tmp/a.sh\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
    strings:
        $seen = /\n(exec|script) \/[^\t]*( |\.(pdf|docx?|jpe?g|png|txt)(\.[a-z]{2,3})?)\t[^\n]*origin=(dropped|downloaded)/
    condition:
        $seen
}

rule daemonises
{
    meta:
        title = "Detaches from its parent"
        severity = "info"
        tactic = "stealth"
        attack = "T1036.009"
        target = "behaviour"
        example = "setsid setsid\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "setsid setsid\tresult=ok\trole=auth\tby=/tmp/a"
    strings:
        $seen = /\nsetsid [^\t]*\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule ignores_hangup
{
    meta:
        title = "Ignores hang-ups"
        severity = "info"
        tactic = "stealth"
        attack = "T1564.011"
        target = "behaviour"
        example = "exec /usr/bin/nohup\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/nice\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nexec \/usr\/s?bin\/nohup\t/
    condition:
        $seen
}

rule process_hidden_by_mount
{
    meta:
        title = "Hides a process behind a mount"
        severity = "high"
        tactic = "stealth"
        attack = "T1564.013"
        target = "behaviour"
        example = "mount /proc/412\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "mount /proc\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmount \/proc\/[0-9]+\t/
    condition:
        $seen
}

rule extended_attribute
{
    meta:
        title = "Stores data in an extended attribute"
        severity = "info"
        tactic = "stealth"
        attack = "T1564.014"
        target = "behaviour"
        example = "xattr /tmp/x\tresult=ok\trole=other\tname=user.a\tby=/tmp/a"
        near_miss = "xattr /tmp/x\tresult=ok\trole=other\tname=system.posix_acl_access\tby=/tmp/a"
    strings:
        $seen = /\nxattr [^\t]*\tresult=\w+\trole=(other|shell)\tname=(user|trusted)\./
    condition:
        $seen
}

rule decodes_data
{
    meta:
        title = "Decodes data"
        severity = "info"
        tactic = "stealth"
        attack = "T1140 T1027"
        target = "behaviour"
        example = "command base64 -d\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command base64 file\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $base = /\ncommand ([^ \t]*\/)?(busybox )?(base64|base32|xxd|openssl) ([^\t]* )?(-d|--decode|-r)\b/
        $inline = /\ncommand [^\t]*(b64decode|decode_base64)/
    condition:
        any of them
}

rule compiles_code
{
    meta:
        title = "Compiles code"
        severity = "info"
        tactic = "stealth"
        attack = "T1027.004"
        target = "behaviour"
        example = "exec /usr/bin/gcc\tresult=ENOENT\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/cat\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(exec|find) \/usr\/(local\/)?(go\/)?bin\/([a-z0-9_-]*-)?(gcc|cc|g\+\+|clang|tcc|go)(-[0-9]+)?\t/
    condition:
        $seen
}

rule pads_file
{
    meta:
        title = "Pads a file"
        severity = "info"
        tactic = "stealth"
        attack = "T1027.001"
        target = "behaviour"
        example = "command dd if=/dev/zero bs=1 count=1\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command dd if=a of=b\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $dd = /\ncommand ([^ \t]*\/)?(busybox )?dd [^\t]*if=\/dev\/(zero|u?random)/
        $truncate = /\ncommand ([^ \t]*\/)?(busybox )?truncate -s ?\+/
    condition:
        any of them
}

rule virtual_machine_check
{
    meta:
        title = "Looks for signs of a virtual machine"
        severity = "info"
        tactic = "stealth"
        attack = "T1497.001"
        target = "behaviour"
        example = "read /sys/devices/virtual/dmi/id/product_name\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /sys/class/net/eth0/address\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $dmi = /\nread \/sys\/(devices\/virtual\/dmi|class\/dmi|firmware\/dmi|hypervisor)\//
        $tool = /\nexec \/usr\/s?bin\/(systemd-detect-virt|dmidecode|virt-what)\t/
    condition:
        any of them
}

rule debugger_check
{
    meta:
        title = "Checks for a debugger"
        severity = "info"
        tactic = "stealth"
        attack = "T1622"
        target = "behaviour"
        example = "ptrace self\tresult=ok\trole=other\trequest=traceme\tpid=0\tby=/tmp/a"
        near_miss = "ptrace self\tresult=ok\trole=other\trequest=traceme\tpid=0\tby=/usr/bin/strace"
    strings:
        $traceme = /\nptrace [^\t]*\t[^\n]*request=traceme\tpid=[-0-9]+\tby=\/([^u]|usr\/bin\/(python|perl))/
        $status = /\ncommand [^\t]*TracerPid/
    condition:
        any of them
}

rule bpf_program
{
    meta:
        title = "Loads an eBPF program"
        severity = "low"
        tactic = "stealth"
        attack = "T1014"
        target = "behaviour"
        example = "bpf prog_load\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "bpf map_create\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nbpf prog_load\t/
    condition:
        $seen
}

rule long_sleep
{
    meta:
        title = "Sleeps for a minute or more"
        severity = "info"
        tactic = "stealth"
        attack = "T1678 T1497.003"
        target = "behaviour"
        example = "sleep 600\tresult=ok"
        near_miss = "sleep 5\tresult=ok"
    strings:
        $seen = /\nsleep ([6-9][0-9]|[0-9]{3,})\t/
    condition:
        $seen
}

rule runs_decoded_code
{
    meta:
        title = "Runs code that it decoded"
        severity = "medium"
        tactic = "stealth"
        attack = "T1140 T1027.010"
        target = "behaviour"
        example = "script standard input\tresult=ok\trole=shell\torigin=decoded"
        near_miss = "script /tmp/a\tresult=ok\trole=shell\torigin=dropped"
    strings:
        $seen = /\nscript standard input\t[^\n]*origin=decoded/
    condition:
        $seen
}

rule decrypts_file
{
    meta:
        title = "Decrypts a file"
        severity = "info"
        tactic = "stealth"
        attack = "T1027.013"
        target = "behaviour"
        example = "command openssl enc -aes-256-cbc -d\tresult=ok"
        near_miss = "command openssl version\tresult=ok"
    strings:
        $seen = /\ncommand ([^ \t]*\/)?(openssl [^\t]* -d|gpg [^\t]*(-d|--decrypt))\b/
    condition:
        $seen
}

rule copies_system_program
{
    meta:
        title = "Copies a system program elsewhere"
        severity = "info"
        tactic = "stealth"
        attack = "T1036.003 T1036.005"
        target = "behaviour"
        example = "command cp /bin/sh /tmp/a\tresult=ok"
        near_miss = "command cp a /bin/a\tresult=ok"
    strings:
        $seen = /\ncommand ([^ \t]*\/)?cp (-[a-z]+ )*(\/usr)?\/s?bin\//
    condition:
        $seen
}

rule history_cleared_by_the_shell
{
    meta:
        title = "Has the shell clear or forget its history"
        severity = "low"
        tactic = "stealth"
        attack = "T1070.003 T1690"
        target = "behaviour"
        example = "statement history -c\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "statement history 10\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nstatement (history -[a-z]*[cd]|unset ([^\t]* )?HISTFILE\b|set \+o history|(export )?([^\t]* )?(HISTFILE=(\/dev\/null)?[ \t]|HIST(FILE)?SIZE=0))/
    condition:
        $seen
}

rule traces_cleared
{
    meta:
        title = "Clears the records of where it has connected"
        severity = "low"
        tactic = "stealth"
        attack = "T1070.007"
        target = "behaviour"
        example = "delete /root/.ssh/known_hosts\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "write /root/.ssh/known_hosts\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $file = /\n(delete|truncate) [^\t]*\/\.(ssh\/known_hosts|wget-hsts)\tresult=\w+\trole=(other|shell)\t/
        $table = /\nuse ([^ \t]*\/)?(busybox )?(conntrack -F|ip (-s )*n[a-z]* flush)/
    condition:
        any of them
}

rule persistence_removed
{
    meta:
        title = "Removes a job or a service"
        severity = "info"
        tactic = "stealth"
        attack = "T1070.009"
        target = "behaviour"
        example = "delete /etc/cron.d/a\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "delete /tmp/cron\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ndelete (\/etc\/(cron\.[a-z]+|systemd\/system|init\.d)|\/var\/spool\/cron\/crontabs)\//
    condition:
        $seen
}

rule hidden_account
{
    meta:
        title = "Makes an account that looks like the system's, or hides one"
        severity = "info"
        tactic = "stealth"
        attack = "T1564.002 T1036.010"
        target = "behaviour"
        example = "use useradd -r a\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "use useradd a\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nuse ([^ \t]*\/)?(busybox )?(useradd|adduser) ([^\t]* )?(-r|--system|-o|-u [0-9]{1,3})[ \t]/
        $login = /\n(modify \/var\/lib\/AccountsService\/users\/|use [^\t]*disable-user-list)/
    condition:
        any of them
}

rule hidden_file_system
{
    meta:
        title = "Mounts a file system of its own"
        severity = "info"
        tactic = "stealth"
        attack = "T1564.005"
        target = "behaviour"
        example = "mount /tmp/a\tresult=ok\trole=other\tsource=/dev/loop0\tby=/tmp/a"
        near_miss = "mount /mnt\tresult=ok\trole=other\tsource=/dev/vdb\tby=/tmp/a"
    strings:
        $loop = /\n(mount [^\t]*\t[^\n]*source=\/dev\/loop|open \/dev\/loop-control\t)/
        $by_steps = /\nmount_new /
    condition:
        any of them
}

rule runs_a_virtual_machine
{
    meta:
        title = "Starts a virtual machine"
        severity = "info"
        tactic = "stealth"
        attack = "T1564.006"
        target = "behaviour"
        example = "open /dev/kvm\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "open /dev/kmsg\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n((open|read|write) \/dev\/kvm\t|(exec|find) [^\t]*\/(qemu-system-[a-z0-9_]+|VBoxHeadless)\t)/
    condition:
        $seen
}

rule single_instance
{
    meta:
        title = "Makes sure that it runs only once"
        severity = "info"
        tactic = "stealth"
        attack = "T1480.002"
        target = "behaviour"
        example = "bind unix:@lock\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "connect unix:@lock\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $name = /\nbind unix:@[^\t]*\tresult=\w+\trole=other\tby=\/([^u]|usr\/bin\/(python|perl))/
        $file = /\ncreate (\/tmp|\/var\/tmp|\/dev\/shm|\/run(\/lock)?)\/[^\/\t]*\.(lock|pid)\tresult=\w+\trole=(other|shell)\t/
    condition:
        any of them
}

rule keyed_to_its_host
{
    meta:
        title = "Reads what tells one machine from another"
        severity = "info"
        tactic = "stealth"
        attack = "T1480.001 T1480 T1082"
        target = "behaviour"
        example = "read /etc/machine-id\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/hostname\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread (\/etc\/machine-id|\/var\/lib\/dbus\/machine-id|\/sys\/devices\/virtual\/dmi\/id\/(product_uuid|[a-z]+_serial))\tresult=\w+\trole=other\tby=\/([^u]|usr\/bin\/(cat|python|perl))/
    condition:
        $seen
}

rule user_activity_check
{
    meta:
        title = "Checks whether anybody uses the machine"
        severity = "info"
        tactic = "stealth"
        attack = "T1497.002"
        target = "behaviour"
        example = "exec /usr/bin/xprintidle\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/xargs\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n((exec|find) [^\t]*\/xprintidle\t|(read|list) [^\t]*\/(recently-used\.xbel|dev\/input\/mice)\t)/
    condition:
        $seen
}

rule strips_a_program
{
    meta:
        title = "Strips or packs a program"
        severity = "info"
        tactic = "stealth"
        attack = "T1027.008 T1027.002"
        target = "behaviour"
        example = "exec /usr/bin/strip\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/strings\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(exec|find) [^\t]*\/(strip|sstrip|upx|shc)\t/
    condition:
        $seen
}

rule unpacks_data
{
    meta:
        title = "Unpacks compressed data"
        severity = "info"
        tactic = "stealth"
        attack = "T1027.015 T1140"
        target = "behaviour"
        example = "use gunzip a.gz\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "use gzip a\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nuse ([^ \t]*\/)?(busybox )?(gunzip|unxz|bunzip2|unzip|zcat|(gzip|xz|bzip2) -[a-z]*d)/
    condition:
        $seen
}

rule hides_in_a_picture
{
    meta:
        title = "Uses a tool that hides data in pictures"
        severity = "info"
        tactic = "stealth"
        attack = "T1027.003 T1001.002"
        target = "behaviour"
        example = "exec /usr/bin/steghide\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/stat\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(exec|find) [^\t]*\/(steghide|outguess|stegosuite)\t/
    condition:
        $seen
}

rule moves_itself
{
    meta:
        title = "Moves or links its own file elsewhere"
        severity = "info"
        tactic = "stealth"
        attack = "T1070.010"
        target = "behaviour"
        example = "rename /var/tmp/a\tresult=ok\trole=other\torigin=sample\tby=/tmp/a"
        near_miss = "rename /var/tmp/a\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
    strings:
        $seen = /\nrename [^\t]*\t[^\n]*origin=sample/
        $installed = /\nrename [^\t]*\t[^\n]*origin=sample\t[^\n]*by=\/usr\/bin\/dpkg\n/
    condition:
        #seen > #installed
}
