// Behaviour rules for the tactic "impact". docs/rules.md explains the format.

rule mass_encryption
{
    meta:
        title = "Encrypts many files"
        severity = "critical"
        tactic = "impact"
        attack = "T1486"
        target = "behaviour"
        example = "encrypt_existing /srv/file{n}\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "encrypt_existing /srv/file\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $existing = /\nencrypt_existing /
        $any = /\nencrypt /
        $note = /\ntext [^\t]*(ransom|RANSOM|[bB]itcoin|\bBTC\b|(been|are|were|BEEN|ARE) (encrypted|locked|ENCRYPTED))/
    condition:
        // Files that it made itself are its own to encrypt, unless it then asks for money.
        #existing >= 5 or (#any >= 8 and $note)
}

rule encrypts_file
{
    meta:
        title = "Encrypts a file"
        severity = "info"
        tactic = "impact"
        attack = "T1486"
        target = "behaviour"
        example = "encrypt /srv/file\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "write /srv/file\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nencrypt /
        $tool = /\ncommand ([^ \t]*\/)?(busybox )?(openssl (enc|aes|rsautl|pkeyutl)[^ \t]*|gpg [^\t]*(-c|--symmetric)|ccencrypt)[ \t]/
    condition:
        any of them
}

rule ransom_note
{
    meta:
        title = "Leaves a ransom note"
        severity = "medium"
        tactic = "impact"
        attack = "T1486 T1491.001"
        target = "behaviour"
        example = "text Your files have been encrypted\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "text Backups use encryption\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ntext [^\t]*([fF]iles|FILES|[dD]ata) (have been|has been|are|were|HAVE BEEN|ARE) (encrypted|locked|ENCRYPTED)/
    condition:
        $seen
}

rule disk_wipe
{
    meta:
        title = "Writes over a disk"
        severity = "critical"
        tactic = "impact"
        attack = "T1561.001 T1561.002"
        target = "behaviour"
        example = "write /dev/vda\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /dev/vda\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nwrite \/dev\/(vd|sd|xvd|hd|nvme|mmcblk|mtd)/
    condition:
        $seen
}

rule system_destruction
{
    meta:
        title = "Destroys system files"
        severity = "critical"
        tactic = "impact"
        attack = "T1485"
        target = "behaviour"
        example = "delete /usr/bin/a{n}\tresult=ok\trole=other\torigin=system\tby=/tmp/a\ndelete /usr/lib/a{n}\tresult=ok\trole=other\torigin=system\tby=/tmp/a\ndelete /etc/a{n}\tresult=ok\trole=other\torigin=system\tby=/tmp/a"
        near_miss = "delete /tmp/a{n}\tresult=ok\trole=other\torigin=system\tby=/tmp/a"
    strings:
        $seen = /\n(delete|truncate) \/(usr\/(s?bin|lib)|etc|boot)\/[^\t]*\tresult=ok\trole=(other|shell)\torigin=system/
        // Links to certificates that lie elsewhere. Debian deletes them all, and makes them again, which is no loss.
        $links = /\ndelete \/etc\/ssl\/certs\/[^\t]*\tresult=ok\trole=(other|shell)\torigin=system/ private
        $remade = /\nsymlink \/etc\/ssl\/certs\/[^\t]*\tresult=ok/ private
    condition:
        #seen - #links >= 50 or #seen - #remade >= 50
}

rule user_data_destruction
{
    meta:
        title = "Destroys users' files"
        severity = "high"
        tactic = "impact"
        attack = "T1485"
        target = "behaviour"
        example = "delete /home/deploy/a{n}\tresult=ok\trole=other\torigin=system\tby=/tmp/a"
        near_miss = "delete /home/deploy/a{n}\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
    strings:
        $seen = /\n(delete|truncate) (\/root|\/home\/[^\/\t]+)\/[^\t]*\tresult=ok\trole=(other|shell)\torigin=system/
    condition:
        #seen >= 8
}

rule overwrites_file
{
    meta:
        title = "Overwrites data"
        severity = "info"
        tactic = "impact"
        attack = "T1485"
        target = "behaviour"
        example = "exec /usr/bin/shred\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command dd if=a of=b\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $shred = /\nexec \/usr\/s?bin\/(shred|wipefs)\t/
        $dd = /\ncommand ([^ \t]*\/)?(busybox )?dd [^\t]*(if=\/dev\/(zero|u?random)[^\t]* of=|of=[^\t]* if=\/dev\/(zero|u?random))/
    condition:
        any of them
}

rule backups_deleted
{
    meta:
        title = "Deletes backups"
        severity = "low"
        tactic = "impact"
        attack = "T1490"
        target = "behaviour"
        example = "delete /var/backups/a.tgz\tresult=ok\trole=other\torigin=system\tby=/tmp/a"
        near_miss = "delete /var/backups/a.tgz\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
    strings:
        $seen = /\ndelete (\/var\/backups|\/backups?|\/\.snapshots)\/[^\t]*\t[^\n]*origin=system/
    condition:
        $seen
}

rule kills_everything
{
    meta:
        title = "Kills every process"
        severity = "high"
        tactic = "impact"
        attack = "T1489"
        target = "behaviour"
        example = "kill everything\tresult=ok\trole=other\tsignal=SIGKILL\tby=/tmp/a"
        near_miss = "kill group\tresult=ok\trole=other\tsignal=SIGKILL\tby=/tmp/a"
    strings:
        $seen = /\nkill everything\t[^\n]*signal=SIG(KILL|TERM|STOP)/
    condition:
        $seen
}

rule stops_service
{
    meta:
        title = "Stops a service or a process"
        severity = "info"
        tactic = "impact"
        attack = "T1489"
        target = "behaviour"
        example = "command systemctl stop cron\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command systemctl start cron\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $service = /\ncommand ([^ \t]*\/)?(busybox )?systemctl [^\t]*(stop|kill) /
        $signal = /\nkill other\t[^\n]*signal=SIG(KILL|TERM)/
    condition:
        any of them
}

rule shutdown
{
    meta:
        title = "Reboots or powers off the machine"
        severity = "low"
        tactic = "impact"
        attack = "T1529"
        target = "behaviour"
        example = "reboot poweroff\tresult=EPERM\trole=other\tby=/tmp/a"
        near_miss = "command last reboot\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $call = /\nreboot (reboot|poweroff|halt)/
        $sysrq = /\nmodify \/proc\/sysrq-trigger/
        $tool = /\ncommand ([^ \t]*\/)?(busybox )?(reboot|poweroff|halt|shutdown|systemctl (reboot|poweroff|halt))[ \t]/
    condition:
        any of them
}

rule account_removal
{
    meta:
        title = "Removes or locks an account"
        severity = "low"
        tactic = "impact"
        attack = "T1531"
        target = "behaviour"
        example = "command userdel deploy\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command useradd deploy\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ncommand ([^ \t]*\/)?(busybox )?(userdel|deluser|passwd -[ld]|usermod -L)[ \t]/
    condition:
        $seen
}

rule cryptomining
{
    meta:
        title = "Talks to a mining pool"
        severity = "critical"
        tactic = "impact"
        attack = "T1496.001"
        target = "behaviour"
        example = "data {\"id\":1,\"method\":\"mining.subscribe\"}\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "data {\"id\":1,\"method\":\"status\"}\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $stratum = /\ndata [^\t]*"method": ?"mining\.(subscribe|authorize)/
        $login = /\ndata [^\t]*"method": ?"login"[^\t]*"login": ?"[48][0-9A-Za-z]{90}/
        $command = /\nuse [^\t]*stratum[0-9]?\+(tcp|ssl):\/\//
    condition:
        any of them
}

rule kills_miners
{
    meta:
        title = "Kills rival miners"
        severity = "medium"
        tactic = "impact"
        attack = "T1668"
        target = "behaviour"
        example = "command pkill -f xmrig\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command pkill -f myapp\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ncommand ([^ \t]*\/)?(busybox )?(pkill|killall) [^\t]*(xmrig|kinsing|kdevtmpfsi|minerd|cryptonight)/
    condition:
        $seen
}

rule network_flood
{
    meta:
        title = "Floods a target with traffic"
        severity = "high"
        tactic = "impact"
        attack = "T1498.001"
        target = "behaviour"
        example = "flow udp:192.0.2.1:80\tresult=ok\trole=other\tsummary=flood of 900 packets\tby=/tmp/a"
        near_miss = "flow udp:192.0.2.1:80\tresult=ok\trole=other\tsummary=none\tby=/tmp/a"
    strings:
        $seen = /\nflow [^\t]*\t[^\n]*summary=flood/
    condition:
        $seen
}

rule defacement
{
    meta:
        title = "Changes what visitors or users see first"
        severity = "low"
        tactic = "impact"
        attack = "T1491.001"
        target = "behaviour"
        example = "modify /etc/motd\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/motd\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify (\/etc\/(motd|issue(\.net)?)|\/var\/www\/html\/index\.[a-z]+)\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule hosts_file
{
    meta:
        title = "Changes how names are resolved"
        severity = "low"
        tactic = "impact"
        attack = "T1565.001"
        target = "behaviour"
        example = "modify /etc/hosts\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/hosts\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/etc\/(hosts|resolv\.conf)\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule changes_password
{
    meta:
        title = "Changes a password"
        severity = "info"
        tactic = "impact"
        attack = "T1531 T1098"
        target = "behaviour"
        example = "command chpasswd\tresult=ok"
        near_miss = "command passwd -S\tresult=ok"
    strings:
        $seen = /\ncommand ([^ \t]*\/)?(chpasswd|passwd [a-z])/
    condition:
        $seen
}

rule burns_the_processor
{
    meta:
        title = "Keeps a processor busy until it is stopped"
        severity = "info"
        tactic = "impact"
        attack = "T1496 T1496.001 T1499"
        target = "behaviour"
        example = "busy /usr/bin/yes\tresult=ok\trole=other\tseconds=5\tby=/tmp/a"
        near_miss = "exit 0\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nbusy /
        $tool = /\n(exec|find) [^\t]*\/(stress(-ng)?|cpuburn)\t/
        $for_nothing = /\nexec \/usr\/bin\/yes\t[^\n]*stdout=\/dev\/null/
    condition:
        any of them
}

rule tunes_for_mining
{
    meta:
        title = "Tunes the machine as miners do"
        severity = "low"
        tactic = "impact"
        attack = "T1496.001"
        target = "behaviour"
        example = "modify /proc/sys/vm/nr_hugepages\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /proc/sys/vm/nr_hugepages\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify (\/proc\/sys\/vm\/nr_hugepages|\/sys\/[^\t]*\/nr_hugepages|\/dev\/cpu\/[0-9]+\/msr)\t/
    condition:
        $seen
}

rule sells_bandwidth
{
    meta:
        title = "Joins a network that sells the host's bandwidth"
        severity = "medium"
        tactic = "impact"
        attack = "T1496.002"
        target = "behaviour"
        example = "dns api.honeygain.com\tresult=ok\trole=other\ttype=A\tby=/tmp/a"
        near_miss = "dns honey.example\tresult=ok\trole=other\ttype=A\tby=/tmp/a"
    strings:
        $seen = /\n(dns|use) [^\t]*\b(honeygain|peer2profit|traffmonetizer|packetstream|earnapp|iproyal|repocket)\b/
    condition:
        $seen
}
