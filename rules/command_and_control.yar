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

rule detached_beacon
{
    meta:
        title = "Detaches itself, then talks to a bare address"
        severity = "medium"
        tactic = "command-and-control"
        attack = "T1095 T1571 T1036.009"
        target = "behaviour"
        example = "detached tcp:192.0.2.1:4444\tresult=ok\trole=other\thow=new session\tby=/tmp/a"
        near_miss = "flow tcp:192.0.2.1:4444\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ndetached /
    condition:
        $seen
}

rule external_proxy
{
    meta:
        title = "Goes through a proxy"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1090.002 T1090"
        target = "behaviour"
        example = "http a.example:443\tresult=ok\trole=other\tmethod=CONNECT\tby=/tmp/a"
        near_miss = "http https://a.example/\tresult=ok\trole=other\tmethod=GET\tby=/tmp/a"
    strings:
        $web = /\nhttp [^\t]*\t[^\n]*method=CONNECT/
        $socks = /\nmessage [^\t]*\t[^\n]*protocol=socks/
    condition:
        any of them
}

rule hidden_name_lookup
{
    meta:
        title = "Looks names up over HTTPS or TLS"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1071.004 T1572"
        target = "behaviour"
        example = "http https://dns.example/dns-query?name=a\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "http https://a.example/query\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $https = /\nhttp https:\/\/[^\t\/]*\/(dns-query|resolve\?name=)/
        $tls = /\nflow tcp:[^\t]*:853\t/
    condition:
        any of them
}

rule unreadable_traffic
{
    meta:
        title = "Sends data in an encoding or a cipher of its own"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1573.001 T1132.002 T1001"
        target = "behaviour"
        example = "unreadable a.example\tresult=ok\trole=other\tsize=90\tby=/tmp/a"
        near_miss = "data hello\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nunreadable /
    condition:
        $seen
}

rule message_broker
{
    meta:
        title = "Talks to a message broker"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1071.005"
        target = "behaviour"
        example = "flow tcp:192.0.2.1:1883\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "flow tcp:192.0.2.1:18830\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nflow tcp:[^\t]*:(1883|8883|5222|5672|61613)\t/
    condition:
        $seen
}

rule dead_drop
{
    meta:
        title = "Fetches text from a paste site or a profile"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1102.001 T1102.002"
        target = "behaviour"
        example = "http https://pastebin.com/raw/a\tresult=ok\trole=other\tmethod=GET\tby=/tmp/a"
        near_miss = "http https://a.example/raw/a\tresult=ok\trole=other\tmethod=GET\tby=/tmp/a"
    strings:
        $seen = /\nhttp https?:\/\/(pastebin\.[a-z]+\/raw|gist\.githubusercontent\.[a-z]+|t\.me|steamcommunity\.[a-z]+\/profiles|api\.telegram\.[a-z]+\/bot)[^\t]*\t[^\n]*method=GET/
    condition:
        $seen
}

rule remote_access_tool
{
    meta:
        title = "Uses a tool for remote access"
        severity = "info"
        tactic = "command-and-control"
        attack = "T1219 T1219.001 T1219.002"
        target = "behaviour"
        example = "use code tunnel --accept-server-license-terms\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "use code --version\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(anydesk|teamviewer|rustdesk|meshagent|tmate|gs-netcat|x11vnc)\t/
        $editor = /\nuse ([^ \t]*\/)?(busybox )?code(-insiders)? tunnel/
    condition:
        any of them
}

rule filtered_raw_socket
{
    meta:
        title = "Waits for a chosen packet on a raw socket"
        severity = "medium"
        tactic = "command-and-control"
        attack = "T1205.002 T1205.001"
        target = "behaviour"
        example = "socket_filter packet\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "socket_filter netlink\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nsocket_filter (packet|raw|icmp)\tresult=\w+\trole=other\tby=\/([^u]|usr\/bin\/(python|perl))/
    condition:
        $seen
}
