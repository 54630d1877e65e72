// Behaviour rules for the tactic "credential-access". docs/rules.md explains the format.

rule password_hashes_read
{
    meta:
        title = "Reads the password hashes"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1003.008"
        target = "behaviour"
        example = "read /etc/shadow\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/shadow\tresult=ok\trole=auth\tby=/tmp/a"
    strings:
        $seen = /\nread \/etc\/(g?shadow-?|master\.passwd|security\/opasswd)\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule private_key_read
{
    meta:
        title = "Reads a private key"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1552.004"
        target = "behaviour"
        example = "read_existing /root/.ssh/id_rsa\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read_existing /root/.ssh/id_rsa.pub\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread_existing ([^\t]*\/\.ssh\/(id_[a-z0-9_]+|identity|[^\/\t]+\.pem)|\/etc\/ssh\/ssh_host_[a-z0-9]+_key|[^\t]*\/\.gnupg\/(secring\.gpg|private-keys[^\t]+))\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

// A tool may read its own, so one is low. Several at once is the next rule.
rule credential_file_read
{
    meta:
        title = "Reads a credentials file"
        severity = "low"
        tactic = "credential-access"
        attack = "T1552.001"
        target = "behaviour"
        example = "read_existing /root/.aws/credentials\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read_existing /root/.aws/cli/alias\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread_existing [^\t]*\/(\.aws\/credentials|\.config\/gcloud\/[^\t]*credentials[^\t]*|\.azure\/[^\t]*[tT]oken[^\t]*|\.kube\/config|\.docker\/config\.json|\.npmrc|\.pypirc|\.git-credentials|\.pgpass|\.netrc|\.my\.cnf|\.vault-token|\.s3cfg|\.config\/gh\/hosts\.yml|\.env)\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule credential_harvest
{
    meta:
        title = "Reads many kinds of credentials"
        severity = "high"
        tactic = "credential-access"
        attack = "T1552.001 T1119"
        target = "behaviour"
        example = "read_existing /root/.aws/credentials\tresult=ok\trole=other\tby=/tmp/a\nread_existing /root/.kube/config\tresult=ok\trole=other\tby=/tmp/a\nread_existing /root/.npmrc\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read_existing /root/.kube/config\tresult=ok\trole=other\tby=/tmp/a\nread_existing /root/.docker/config.json\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $cloud = /\nread_existing [^\t]*\/\.(aws\/credentials|config\/gcloud\/[^\t]+|azure\/[^\t]+)\tresult=\w+\trole=(other|shell)\t/
        $kubernetes = /\nread_existing [^\t]*\/\.kube\/config\tresult=\w+\trole=(other|shell)\t/
        $docker = /\nread_existing [^\t]*\/\.docker\/config\.json\tresult=\w+\trole=(other|shell)\t/
        $npm = /\nread_existing [^\t]*\/\.npmrc\tresult=\w+\trole=(other|shell)\t/
        $pypi = /\nread_existing [^\t]*\/\.pypirc\tresult=\w+\trole=(other|shell)\t/
        $git = /\nread_existing [^\t]*\/\.git-credentials\tresult=\w+\trole=(other|shell)\t/
        $ssh = /\nread_existing [^\t]*\/\.ssh\/id_[a-z0-9_]+\tresult=\w+\trole=(other|shell)\t/
    condition:
        3 of them
}

// So does a backup. What gives a thief away is where the archive goes.
rule secrets_archived
{
    meta:
        title = "Puts keys or password hashes into an archive"
        severity = "low"
        tactic = "credential-access"
        attack = "T1552.004 T1560.001"
        target = "behaviour"
        example = "read /etc/shadow\tresult=ok\trole=archiver\tby=/tmp/a"
        near_miss = "read /etc/hosts\tresult=ok\trole=archiver\tby=/tmp/a"
    strings:
        $seen = /\nread (([^\t]*\/\.ssh\/(id_[a-z0-9_]+|identity|[^\/\t]+\.pem)|\/etc\/ssh\/ssh_host_[a-z0-9]+_key|[^\t]*\/\.gnupg\/(secring\.gpg|private-keys[^\t]+))|\/etc\/shadow)\tresult=\w+\trole=archiver\t/
    condition:
        $seen
}

rule credential_search
{
    meta:
        title = "Searches for passwords or keys"
        severity = "low"
        tactic = "credential-access"
        attack = "T1552.001"
        target = "behaviour"
        example = "search grep -ri password /etc\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "search grep -r TODO src\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $grep = /\nsearch ([^ \t]*\/)?(busybox )?[ef]?grep [^\t]*-[a-zA-Z]*[rRi][^\t]*([pP]assw[^d]|[pP]assword|PASSW|token|AKIA|secret|SECRET|PRIVATE KEY|api_key)/
        $find = /\nsearch ([^ \t]*\/)?(busybox )?find [^\t]*(id_rsa|id_dsa|id_ed25519|\.netrc|credentials|\.gnupg|\.kdbx|\.(aws|azure|oci|kube)\b|gcloud|\.env\b|[pP]assw|\.pgpass|token)/
    condition:
        any of them
}

rule shell_history_read
{
    meta:
        title = "Reads the shell history"
        severity = "low"
        tactic = "credential-access"
        attack = "T1552.003"
        target = "behaviour"
        example = "read_existing /root/.bash_history\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read_existing /root/.bash_history\tresult=ok\trole=shell\tby=/tmp/a"
    strings:
        $seen = /\nread_existing [^\t]*\/\.(bash|zsh|sh|ash|python|mysql)_history\tresult=\w+\trole=other\t/
    condition:
        $seen
}

rule browser_store_read
{
    meta:
        title = "Reads a browser's passwords or cookies"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1555.003 T1539"
        target = "behaviour"
        example = "read_existing /root/.mozilla/firefox/a/logins.json\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read_existing /root/.mozilla/firefox/profiles.ini\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread_existing [^\t]*\/(logins\.json|key[34]\.db|cookies\.sqlite|Login Data|Cookies)\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule password_store_read
{
    meta:
        title = "Reads a password store"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1555.005"
        target = "behaviour"
        example = "read_existing /root/a.kdbx\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read_existing /usr/share/keyrings/debian.gpg\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread_existing [^\t]*(\.kdbx|\/\.password-store\/[^\t]+|\/keyrings\/[^\t]+\.keyring)\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule wallet_read
{
    meta:
        title = "Reads a cryptocurrency wallet"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1005 T1657"
        target = "behaviour"
        example = "read_existing /root/.bitcoin/wallet.dat\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read_existing /root/.bitcoin/bitcoin.conf\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread_existing [^\t]*\/(wallet\.dat|\.ethereum\/keystore\/[^\t]+|\.electrum\/wallets\/[^\t]+|\.config\/solana\/id\.json)\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule process_memory_read
{
    meta:
        title = "Reads another process's memory"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1003.007"
        target = "behaviour"
        example = "read /proc/300/mem\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /proc/300/statm\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $file = /\nread \/proc\/[0-9]+\/mem\t/
        $call = /\nmemory_read (other|init)\t/
    condition:
        any of them
}

rule cloud_metadata
{
    meta:
        title = "Asks the cloud's metadata service"
        severity = "low"
        tactic = "credential-access"
        attack = "T1552.005"
        target = "behaviour"
        example = "dns metadata.google.internal\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "dns metadata.example\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(connect tcp:169\.254\.169\.254:|dns metadata\.google\.internal\t|http [^\t]*\/(latest\/meta-data|computeMetadata)\/)/
    condition:
        $seen
}

rule service_account_token
{
    meta:
        title = "Reads a Kubernetes service account token"
        severity = "low"
        tactic = "credential-access"
        attack = "T1528 T1552.007"
        target = "behaviour"
        example = "read /run/secrets/kubernetes.io/serviceaccount/token\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /run/secrets/app\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread \/run\/secrets\/kubernetes\.io\/serviceaccount\/token/
    condition:
        $seen
}

rule kerberos_ticket
{
    meta:
        title = "Reads Kerberos tickets"
        severity = "low"
        tactic = "credential-access"
        attack = "T1558.005"
        target = "behaviour"
        example = "read /tmp/krb5cc_0\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/krb5.conf\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread (\/tmp\/krb5cc_|\/etc\/krb5\.keytab)[^\t]*\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule packet_sniffing
{
    meta:
        title = "Listens to raw network traffic"
        severity = "low"
        tactic = "credential-access"
        attack = "T1040 T1205.002"
        target = "behaviour"
        example = "socket packet raw\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "socket inet stream\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $socket = /\nsocket packet /
        $tool = /\nexec [^\t]*\/(tcpdump|tshark)\t/
    condition:
        any of them
}

rule keylogging
{
    meta:
        title = "Reads the keyboard"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1056.001"
        target = "behaviour"
        example = "read /dev/input/event0\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /dev/urandom\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $device = /\n(open|read) \/dev\/input\/(event|by-)/
        $pam = /\ntext [^#\t]*pam_tty_audit/
    condition:
        any of them
}

rule password_guessing
{
    meta:
        title = "Connects to a login service again and again"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1110.001"
        target = "behaviour"
        example = "flow tcp:192.0.2.1:22\tresult=ok\trole=other\tattempts=40\tby=/tmp/a"
        near_miss = "flow tcp:192.0.2.1:22\tresult=ok\trole=other\tattempts=3\tby=/tmp/a"
    strings:
        $seen = /\nflow tcp:[^\t]*:(22|23|2222|2323)\t[^\n]*attempts=([2-9][0-9]|[0-9]{3,})\t/
    condition:
        $seen
}

rule capture_tool
{
    meta:
        title = "Looks for a packet sniffer"
        severity = "info"
        tactic = "credential-access"
        attack = "T1040"
        target = "behaviour"
        example = "find /usr/bin/tcpdump\tresult=ENOENT"
        near_miss = "read /usr/share/doc/tcpdump\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(tcpdump|tshark|dumpcap)\t/
    condition:
        $tool
}

rule password_tool
{
    meta:
        title = "Looks for a tool that tries passwords"
        severity = "info"
        tactic = "credential-access"
        attack = "T1110.004 T1110.002"
        target = "behaviour"
        example = "find /usr/bin/sshpass\tresult=ENOENT"
        near_miss = "read /usr/share/doc/sshpass\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(sshpass|hydra|medusa|john|hashcat)\t/
    condition:
        $tool
}

rule logs_commands
{
    meta:
        title = "Has the shell log what is typed"
        severity = "info"
        tactic = "credential-access"
        attack = "T1056.001"
        target = "behaviour"
        example = "text PROMPT_COMMAND='history -a'\tresult=ok"
        near_miss = "text PROMPT_COMMAND=title\tresult=ok"
    strings:
        $seen = /\n(text|environment|statement) [^\t]*(PROMPT_COMMAND=[^\t]*(history|logger|tee)|trap [^\t]* DEBUG)/
    condition:
        $seen
}

rule searches_for_keys
{
    meta:
        title = "Searches for private keys and certificates"
        severity = "low"
        tactic = "credential-access"
        attack = "T1552.004 T1649"
        target = "behaviour"
        example = "search find / -name id_rsa\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "search find / -name core\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\nsearch [^\t]*(id_(rsa|dsa|ecdsa|ed25519)|\.gnupg|PRIVATE KEY|\*\.(pem|key|p12|pfx)\b)/
        $walk = /\nlist [^\t]*\/\.(ssh|gnupg)\tresult=\w+\trole=other\tby=\/([^u]|usr\/bin\/(python|perl))/
    condition:
        any of them
}

rule credential_probing
{
    meta:
        title = "Tries the places where credentials are kept"
        severity = "low"
        tactic = "credential-access"
        attack = "T1552.001 T1083"
        target = "behaviour"
        example = "list /root/.aws\tresult=ok\trole=other\tby=/tmp/a\nlist /root/.kube\tresult=ok\trole=other\tby=/tmp/a\nread /root/.netrc\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "list /root/.aws\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(list|read) [^\t]*\/\.(aws|azure|kube|docker|oci|config\/gcloud|netrc|pgpass|my\.cnf|vault-token|s3cfg)\tresult=\w+\trole=(other|shell)\t/
    condition:
        #seen >= 3
}

rule cached_domain_credentials
{
    meta:
        title = "Reads cached domain credentials"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1003.005"
        target = "behaviour"
        example = "read /var/lib/sss/db/cache_a.ldb\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /var/lib/sss/mc/passwd\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread \/var\/lib\/(sss\/(db|secrets)|samba\/private)\/[^\t]*\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule second_factor_secret
{
    meta:
        title = "Reads or changes the secret of a second factor"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1111 T1556.006"
        target = "behaviour"
        example = "read /root/.google_authenticator\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /root/.google\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(read|modify|delete) ([^\t]*\/\.google_authenticator|\/etc\/(users\.oath|duo\/[^\t]+))\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule takes_a_descriptor
{
    meta:
        title = "Takes an open file or socket from another process"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1055 T1563"
        target = "behaviour"
        example = "take_descriptor init\tresult=ok\trole=other\tfd=3\tby=/tmp/a"
        near_miss = "take_descriptor own\tresult=ok\trole=other\tfd=3\tby=/tmp/a"
    strings:
        $seen = /\ntake_descriptor (other|init)\t/
    condition:
        $seen
}

rule command_hijacked_by_alias
{
    meta:
        title = "Puts its own code in front of sudo, su or ssh"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1056.002 T1056.004 T1546.004"
        target = "behaviour"
        example = "text alias sudo=/tmp/a\tresult=ok\trole=other\tin=/root/.bashrc\tby=/tmp/a"
        near_miss = "text alias ll=ls\tresult=ok\trole=other\tin=/root/.bashrc\tby=/tmp/a"
    strings:
        $seen = /\ntext (alias (sudo|su|ssh|passwd)=['\"]?[^s'\"\t]|(function )?(sudo|su|ssh|passwd) ?\(\))[^\t]*\t[^\n]*in=[^\t]*(bashrc|profile|zshrc|aliases)/
    condition:
        $seen
}

rule in_the_middle
{
    meta:
        title = "Prepares to relay or poison others' traffic"
        severity = "info"
        tactic = "credential-access"
        attack = "T1557 T1557.002 T1557.003 T1565.002"
        target = "behaviour"
        example = "modify /proc/sys/net/ipv4/ip_forward\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /proc/sys/net/ipv4/ip_forward\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $forward = /\nmodify \/proc\/sys\/net\/ipv[46]\/(ip_forward|conf\/[^\t]*forwarding)\t/
        $tool = /\n(exec|find) [^\t]*\/(arpspoof|ettercap|bettercap|responder)\t/
        $dhcp = /\nbind udp:[^\t]*:67\t/
    condition:
        any of them
}

rule user_lookup_reads_hashes
{
    meta:
        title = "Looks a user up in a way that also gives the password's hash"
        severity = "info"
        tactic = "credential-access"
        attack = "T1003.008 T1087.001"
        target = "behaviour"
        example = "user_lookup /etc/shadow\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/passwd\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nuser_lookup /
    condition:
        $seen
}
