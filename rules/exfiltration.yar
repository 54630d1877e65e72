// Behaviour rules for the tactic "exfiltration". docs/rules.md explains the format.

rule http_upload
{
    meta:
        title = "Sends data in a web request"
        severity = "info"
        tactic = "exfiltration"
        attack = "T1041 T1048.003"
        target = "behaviour"
        example = "body a=b\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "http http://a.example/\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nbody /
    condition:
        $seen
}

rule splits_data
{
    meta:
        title = "Splits a file into pieces"
        severity = "info"
        tactic = "exfiltration"
        attack = "T1030"
        target = "behaviour"
        example = "exec /usr/bin/split\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/sort\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nexec \/usr\/s?bin\/split\t/
    condition:
        $seen
}

rule secret_stolen
{
    meta:
        title = "Sends a secret out"
        severity = "critical"
        tactic = "exfiltration"
        attack = "T1041 T1552"
        target = "behaviour"
        example = "leak /root/.ssh/id_rsa\tresult=ok\trole=other\tsecret=SSH key"
        near_miss = "read /root/.ssh/id_rsa\tresult=ok"
    strings:
        $seen = /\nleak /
    condition:
        $seen
}

rule sends_by_mail_or_ftp
{
    meta:
        title = "Sends data by mail, FTP or TFTP"
        severity = "info"
        tactic = "exfiltration"
        attack = "T1048 T1048.003"
        target = "behaviour"
        example = "message a.example\tresult=ok\trole=other\tprotocol=smtp\tby=/a"
        near_miss = "message a.example\tresult=ok\trole=other\tprotocol=irc\tby=/a"
    strings:
        $seen = /\nmessage [^\t]*\t[^\n]*protocol=(smtp|ftp-data|tftp)\t/
    condition:
        $seen
}

rule encrypted_upload
{
    meta:
        title = "Uploads over HTTPS"
        severity = "info"
        tactic = "exfiltration"
        attack = "T1048.002 T1567"
        target = "behaviour"
        example = "http https://a.example/\tresult=ok\trole=other\tmethod=POST"
        near_miss = "http https://a.example/\tresult=ok\trole=other\tmethod=GET"
    strings:
        $seen = /\nhttp https:\/\/[^\t]*\t[^\n]*method=(POST|PUT)/
    condition:
        $seen
}

rule cloud_storage_tool
{
    meta:
        title = "Looks for a cloud storage client"
        severity = "info"
        tactic = "exfiltration"
        attack = "T1567.002"
        target = "behaviour"
        example = "find /usr/bin/rclone\tresult=ENOENT"
        near_miss = "read /usr/share/doc/rclone\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(rclone|s3cmd|megacmd)\t/
    condition:
        $tool
}

rule archive_over_ssh
{
    meta:
        title = "Sends an archive through SSH"
        severity = "info"
        tactic = "exfiltration"
        attack = "T1048"
        target = "behaviour"
        example = "command ssh a.example tar cz /etc\tresult=ok"
        near_miss = "command ssh a.example id\tresult=ok"
    strings:
        $seen = /\ncommand ([^ \t]*\/)?ssh [^\t]*\b(tar|cat ?>)/
    condition:
        $seen
}

rule serves_files
{
    meta:
        title = "Serves a folder over HTTP"
        severity = "info"
        tactic = "exfiltration"
        attack = "T1048.003"
        target = "behaviour"
        example = "command python3 -m http.server\tresult=ok"
        near_miss = "command python3 -m json.tool\tresult=ok"
    strings:
        $seen = /\ncommand [^\t]*(-m (http\.server|SimpleHTTPServer)|busybox httpd)/
    condition:
        $seen
}

rule secret_smuggled
{
    meta:
        title = "Reads a secret, then sends data that nobody can read"
        severity = "critical"
        tactic = "exfiltration"
        attack = "T1041 T1048.001 T1573.001 T1560.003"
        target = "behaviour"
        example = "smuggle /root/.aws/credentials\tresult=ok\trole=other\tsize=90\tby=/tmp/a"
        near_miss = "read /root/.aws/credentials\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nsmuggle /
    condition:
        $seen
}

rule tells_of_its_host
{
    meta:
        title = "Tells a server which host it is on"
        severity = "info"
        tactic = "exfiltration"
        attack = "T1020 T1082"
        target = "behaviour"
        example = "disclose host's name\tresult=ok\trole=other\twhile=running\tby=/tmp/a"
        near_miss = "http https://a.example/\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ndisclose (host|home|list|user|variables)/
    condition:
        $seen
}

rule package_reports_on_its_host
{
    meta:
        title = "A package reports on its host while it is installed"
        severity = "medium"
        tactic = "exfiltration"
        attack = "T1195.001 T1204.005 T1020"
        target = "behaviour"
        example = "disclose host's name\tresult=ok\trole=other\tto=a.example\twhile=installing\tby=/usr/bin/node"
        near_miss = "disclose host's name\tresult=ok\trole=other\tto=a.example\twhile=running\tby=/usr/bin/node"
    strings:
        $seen = /\ndisclose [^\t]*\t[^\n]*\twhile=installing\t/
    condition:
        $seen
}

rule uploads_to_a_public_service
{
    meta:
        title = "Uploads to a paste site, a code host or a webhook"
        severity = "low"
        tactic = "exfiltration"
        attack = "T1567.001 T1567.003 T1567.004 T1102.003"
        target = "behaviour"
        example = "http https://pastebin.com/api/api_post.php\tresult=ok\trole=other\tmethod=POST\tby=/tmp/a"
        near_miss = "http https://pastebin.com/raw/a\tresult=ok\trole=other\tmethod=GET\tby=/tmp/a"
    strings:
        $seen = /\nhttp https?:\/\/([a-z0-9-]+\.)*(pastebin|paste|dpaste|hastebin|transfer|gist\.github|api\.github|webhook|hooks\.slack|discord|api\.telegram)\.[a-z]+\/[^\t]*\t[^\n]*method=(POST|PUT)/
    condition:
        $seen
}
