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
