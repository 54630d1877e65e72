// Behaviour rules for the tactic "collection". docs/rules.md explains the format.

rule archives_data
{
    meta:
        title = "Packs files into an archive"
        severity = "info"
        tactic = "collection"
        attack = "T1560.001"
        target = "behaviour"
        example = "command tar czf a.tgz b\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command tar xf a.tgz\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tar = /\ncommand ([^ \t]*\/)?(busybox )?tar ([^\t]* )?(-?[a-zA-Z]{0,4}c[a-zA-Z]{0,4}|--create) /
        $other = /\ncommand ([^ \t]*\/)?(busybox )?(zip|7za?|rar|gzip|bzip2|xz) (-[^d][^\t]*|[^-])/
    condition:
        any of them
}

rule archives_by_library
{
    meta:
        title = "Writes an archive from its own code"
        severity = "info"
        tactic = "collection"
        attack = "T1560.002"
        target = "behaviour"
        example = "create /tmp/a.zip\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "create /tmp/a.gz\tresult=ok\trole=other\tby=/usr/bin/gzip"
    strings:
        $seen = /\ncreate [^\t]*\.(zip|tar|t?gz|bz2|xz)\tresult=ok\trole=other\tby=\/([^u]|usr\/bin\/(python|perl))/
    condition:
        $seen
}

rule stages_data
{
    meta:
        title = "Gathers an archive in a temporary folder"
        severity = "info"
        tactic = "collection"
        attack = "T1074.001"
        target = "behaviour"
        example = "create /tmp/a.tgz\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "create /var/backups/a.tgz\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\ncreate (\/tmp|\/var\/tmp|\/dev\/shm|\/run\/shm)\/[^\t]*\.(zip|tar|t?gz|bz2|xz|7z)\t/
    condition:
        $seen
}

rule reads_documents
{
    meta:
        title = "Reads users' documents"
        severity = "info"
        tactic = "collection"
        attack = "T1005"
        target = "behaviour"
        example = "read /home/deploy/Documents/a.txt\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /usr/share/doc/a.txt\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread (\/root|\/home\/[^\/\t]+)\/(Documents|Desktop)\//
    condition:
        $seen
}

rule reads_mail
{
    meta:
        title = "Reads mailboxes"
        severity = "info"
        tactic = "collection"
        attack = "T1114.001"
        target = "behaviour"
        example = "read /var/mail/root\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/mailname\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread \/var\/(spool\/)?mail\/[^\t]*\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule screen_capture
{
    meta:
        title = "Captures the screen"
        severity = "low"
        tactic = "collection"
        attack = "T1113"
        target = "behaviour"
        example = "read /dev/fb0\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /dev/fd/0\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(exec [^\t]*\/(xwd|scrot|import|gnome-screenshot)\t|(open|read) \/dev\/fb0)/
    condition:
        $seen
}

rule clipboard
{
    meta:
        title = "Reads the clipboard"
        severity = "info"
        tactic = "collection"
        attack = "T1115"
        target = "behaviour"
        example = "exec /usr/bin/xclip\tresult=ENOENT\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/xargs\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(exec|find) [^\t]*\/(xclip|xsel|wl-paste)\t/
    condition:
        $seen
}

rule microphone_or_camera
{
    meta:
        title = "Opens the microphone or camera"
        severity = "info"
        tactic = "collection"
        attack = "T1123 T1125"
        target = "behaviour"
        example = "read /dev/video0\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /dev/vda\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n((open|read|write) \/dev\/(video[0-9]|snd\/pcm|dsp)|exec [^\t]*\/arecord\t)/
    condition:
        $seen
}

rule screenshot_tool
{
    meta:
        title = "Looks for a screenshot tool"
        severity = "info"
        tactic = "collection"
        attack = "T1113"
        target = "behaviour"
        example = "find /usr/bin/xwd\tresult=ENOENT"
        near_miss = "read /usr/share/doc/xwd\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(xwd|scrot|gnome-screenshot|import)\t/
    condition:
        $tool
}

rule removable_media
{
    meta:
        title = "Looks into removable media"
        severity = "info"
        tactic = "collection"
        attack = "T1025 T1052.001 T1092"
        target = "behaviour"
        example = "list /media/usb\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "list /home/media\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(list|read|modify) \/(run\/)?media\//
    condition:
        $seen
}

rule database_dump
{
    meta:
        title = "Copies a database"
        severity = "info"
        tactic = "collection"
        attack = "T1213.006 T1005"
        target = "behaviour"
        example = "exec /usr/bin/mysqldump\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "exec /usr/bin/mysql\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(mysqldump|pg_dump(all)?|mongodump)\t/
        $file = /\nread \/var\/lib\/(mysql|postgresql|mongodb|redis)\//
    condition:
        any of them
}

rule mail_forwarding
{
    meta:
        title = "Has mail forwarded or filtered away"
        severity = "low"
        tactic = "collection"
        attack = "T1114.003 T1564.008 T1505.002"
        target = "behaviour"
        example = "modify /root/.forward\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /root/.forward\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify ([^\t]*\/\.(forward|procmailrc)|\/etc\/(aliases|procmailrc|postfix\/(master\.cf|transport)))\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}
