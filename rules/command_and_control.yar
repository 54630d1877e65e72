// Behaviour rules for the tactic "command-and-control". docs/rules.md explains the format.

rule reverse_shell
{
    meta:
        title = "Hands a shell to the network"
        severity = "critical"
        tactic = "command-and-control"
        attack = "T1059.004 T1095"
        target = "behaviour"
        example = "exec /usr/bin/dash\tresult=ok\trole=other\tstdin=tcp:192.0.2.1:4444\tby=/tmp/a"
        near_miss = "exec /usr/bin/cat\tresult=ok\trole=other\tstdin=tcp:192.0.2.1:80\tby=/tmp/a"
    strings:
        $direct = /\nexec \/usr\/bin\/(bash|dash|sh|busybox|python[0-9.]*|perl[0-9.]*)\t[^\n]*stdin=(tcp|udp):/
        $relayed = /\nremote_shell /
    condition:
        any of them
}

rule downloads_file
{
    meta:
        title = "Saves a download"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1105"
        target = "behaviour"
        example = "download /tmp/x\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "write /tmp/x\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ndownload /
    condition:
        $seen
}

rule web_request
{
    meta:
        title = "Makes web requests"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1071.001"
        target = "behaviour"
        example = "http http://a.example/\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "dns a.example\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nhttp /
    condition:
        $seen
}

rule encrypted_channel
{
    meta:
        title = "Uses TLS"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1573.002"
        target = "behaviour"
        example = "tls a.example\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "dns a.example\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ntls /
    condition:
        $seen
}

rule irc
{
    meta:
        title = "Joins an IRC server"
        severity = "medium"
        tactic = "command-and-control"
        attack = "T1071"
        target = "behaviour"
        example = "data NICK a USER a 0 * :a\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "data USER anonymous PASS x\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ndata [^\t]*\bNICK [^\t]*\bUSER |\ndata [^\t]*\bUSER [^\t]*\bNICK /
    condition:
        $seen
}

rule file_transfer_protocol
{
    meta:
        title = "Uses FTP or TFTP"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1071.002"
        target = "behaviour"
        example = "flow tcp:192.0.2.1:21\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "flow tcp:192.0.2.1:210\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nflow (tcp:[^\t]*:21|udp:[^\t]*:69)\t/
    condition:
        $seen
}

rule mail_protocol
{
    meta:
        title = "Talks to a mail server"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1071.003"
        target = "behaviour"
        example = "flow tcp:192.0.2.1:25\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "flow tcp:192.0.2.1:250\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nflow tcp:[^\t]*:(25|465|587)\t/
    condition:
        $seen
}

rule unusual_port
{
    meta:
        title = "Connects to an unusual port"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1571"
        target = "behaviour"
        example = "flow tcp:192.0.2.1:4444\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "flow tcp:192.0.2.1:8080\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nflow tcp:[^\t]*:([0-79][0-9]{3}|8[1-35-9][0-9]{2}|80[1-79][0-9]|808[1-9]|[0-9]{5})\t/
    condition:
        $seen
}

rule raw_socket
{
    meta:
        title = "Opens a raw socket"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1095"
        target = "behaviour"
        example = "socket inet raw\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "socket inet raw\tresult=ok\trole=other\tby=/usr/bin/ping"
    strings:
        $seen = /\nsocket inet6? raw\t[^\n]*by=\/([^u]|usr\/bin\/(python|perl))/
    condition:
        $seen
}

rule listens
{
    meta:
        title = "Listens for connections"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1571"
        target = "behaviour"
        example = "listen tcp:4444\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "listen unix\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nlisten tcp:/
    condition:
        $seen
}

rule beaconing
{
    meta:
        title = "Calls the same place at regular times"
        severity = "low"
        tactic = "command-and-control"
        attack = "T1071 T1029"
        target = "behaviour"
        example = "flow tcp:192.0.2.1:80\tresult=ok\trole=other\tsummary=beacon of 9\tby=/tmp/a"
        near_miss = "flow tcp:192.0.2.1:80\tresult=ok\trole=other\tsummary=none\tby=/tmp/a"
    strings:
        $seen = /\nflow [^\t]*\t[^\n]*summary=beacon/
    condition:
        $seen
}

rule dns_tunnel
{
    meta:
        title = "Packs data into DNS names"
        severity = "medium"
        tactic = "command-and-control"
        attack = "T1071.004 T1048.003"
        target = "behaviour"
        example = "dns 6162636465666768696a6b6c6d6e6f70{n}.t.example\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "dns www{n}.example\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ndns ([^\t]*\.)?[A-Za-z0-9+=_-]{30,63}\.[^\t]*\t/
    condition:
        #seen >= 6
}

rule generated_domains
{
    meta:
        title = "Looks up many random-looking names"
        severity = "medium"
        tactic = "command-and-control"
        attack = "T1568.002"
        target = "behaviour"
        example = "dns xkqzvbt{n}.test\tresult=ok\trole=other\ttype=A\tby=/tmp/a"
        near_miss = "dns mirror.site{n}.test\tresult=ok\trole=other\ttype=A\tby=/tmp/a"
    strings:
        $seen = /\ndns [a-z0-9]*[b-df-hj-np-tv-z0-9]{5}[a-z0-9]*\.[a-z]+\t[^\n]*type=A\t/
    condition:
        #seen >= 12
}

rule tor
{
    meta:
        title = "Reaches for Tor"
        severity = "medium"
        tactic = "command-and-control"
        attack = "T1090.003"
        target = "behaviour"
        example = "dns abc.onion\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "dns onion.example\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(dns [^\t]*\.onion(\.[a-z]+)?\t|connect tcp:[^\t]*:(9050|9150)\t|(command|http) [^\t]*[a-z2-7]{56}\.onion)/
    condition:
        $seen
}

rule tunnel
{
    meta:
        title = "Opens a tunnel or a proxy"
        severity = "low"
        tactic = "command-and-control"
        attack = "T1572 T1090"
        target = "behaviour"
        example = "command ssh -R 9000:localhost:22 h.example\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command ssh h.example\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $ssh = /\ncommand ([^ \t]*\/)?(busybox )?ssh ([^\t]* )?-[a-zA-Z]*[RDL] ?[0-9]/
        $socat = /\ncommand ([^ \t]*\/)?(busybox )?socat [^\t]*LISTEN[^\t]* (TCP|tcp)/
        $tool = /\nexec [^\t]*\/(ngrok|chisel|frpc|cloudflared)\t/
    condition:
        any of them
}

rule web_service
{
    meta:
        title = "Uses a paste, chat or webhook service"
        severity = "low"
        tactic = "command-and-control"
        attack = "T1102 T1567"
        target = "behaviour"
        example = "dns pastebin.com\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "dns paste.example\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(dns|tls) ([a-z0-9-]+\.)*(pastebin\.[a-z]+|transfer\.sh|api\.telegram\.org|discord(app)?\.com|webhook\.site|file\.io|termbin\.com)\t/
    condition:
        $seen
}

rule tunnel_tool
{
    meta:
        title = "Looks for a tunnelling tool"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1572 T1090"
        target = "behaviour"
        example = "find /usr/bin/cloudflared\tresult=ENOENT"
        near_miss = "read /usr/share/doc/cloudflared\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(cloudflared|ngrok|chisel|frpc|devtunnel)\t/
    condition:
        $tool
}

rule tor_tool
{
    meta:
        title = "Looks for Tor"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1090.003"
        target = "behaviour"
        example = "find /usr/bin/tor\tresult=ENOENT"
        near_miss = "read /usr/share/doc/tor\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(tor|torsocks|proxychains4?)\t/
        $service = /\ncommand [^\t]*(systemctl start tor|service tor start)/
    condition:
        any of them
}

rule encodes_data
{
    meta:
        title = "Encodes data"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1132.001"
        target = "behaviour"
        example = "command base64\tresult=ok"
        near_miss = "command base64 -d\tresult=ok"
    strings:
        $seen = /\ncommand ([^ \t]*\/)?base(32|64)( -w ?[0-9]+)?( [^-\t][^\t]*)?\t/
    condition:
        $seen
}

rule proxy_variable
{
    meta:
        title = "Sets a proxy"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1090.001"
        target = "behaviour"
        example = "environment http_proxy=a:1\tresult=ok"
        near_miss = "environment HISTSIZE=1\tresult=ok"
    strings:
        $seen = /\nenvironment [^\t]*(https?|all|HTTPS?|ALL)_(proxy|PROXY)=/
    condition:
        $seen
}
