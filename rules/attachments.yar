// What a mail or a document carries, and what a shortcut points to. docs/mail.md explains the facts.

rule mail_carries_a_windows_program
{
    meta:
        title = "A mail carries a program, script or shortcut for Windows"
        severity = "medium"
        tactic = "initial-access"
        attack = "T1566.001 T1204.002"
        target = "facts"
        example = "member invoice.vbs\ttype=Windows Script Host script\ndocument e-mail\tmail=yes"
        near_miss = "member invoice.pdf\ttype=PDF document\ndocument e-mail\tmail=yes"
    strings:
        $named = /\nmember [^\t]*\.(exe|scr|pif|cpl|msi|msc|hta|vbs|vbe|js|jse|wsf|wsh|lnk|url|scf|bat|cmd|ps1|chm|xll|reg|jar|iqy|slk|library-ms|search-ms|searchconnector-ms|settingcontent-ms|appref-ms)[. ]*\t/ nocase
        $typed = /\nmember [^\n]*\ttype=(Windows (shortcut|installer|Script|program)|PowerShell|Internet shortcut)/
        $mail = /\ndocument [^\n]*\tmail=yes/ private
    condition:
        ($named or $typed) and $mail
}

rule mail_carries_a_disc_image
{
    meta:
        title = "A mail carries a disc image, whose files Windows does not mark as downloaded"
        severity = "medium"
        tactic = "stealth"
        attack = "T1553.005"
        target = "facts"
        example = "member order.iso\ttype=ISO image\ndocument e-mail\tmail=yes"
        near_miss = "member order.zip\ttype=zip archive\ndocument e-mail\tmail=yes"
    strings:
        $named = /\nmember [^\t]*\.vhdx?\t/ nocase
        $typed = /\nmember [^\n]*\ttype=ISO image/
        $mail = /\ndocument [^\n]*\tmail=yes/ private
    condition:
        ($named or $typed) and $mail
}

rule name_has_two_extensions
{
    meta:
        title = "A name passes a program off as a document"
        severity = "high"
        tactic = "stealth"
        attack = "T1036.007"
        target = "facts"
        example = "member Invoice.pdf.lnk\ttype=Windows shortcut"
        near_miss = "member notes.2026.pdf\ttype=PDF document"
    strings:
        $fact = /\n(member|name) [^\t]*\.(pdf|docx?|xlsx?|pptx?|txt|rtf|jpe?g|png|mp[34]|wav)([ _.]|\xc2\xa0){0,200}\.(exe|scr|pif|com|cpl|msi|msc|hta|vbs|vbe|js|jse|wsf|wsh|lnk|url|scf|bat|cmd|ps1|chm|xll|reg|jar|iqy|slk|library-ms|search-ms|searchconnector-ms|settingcontent-ms|appref-ms)[. ]*\t/ nocase
    condition:
        any of them
}

rule name_is_reversed
{
    meta:
        title = "A name is partly written backwards, to hide its extension"
        severity = "high"
        tactic = "stealth"
        attack = "T1036.002"
        target = "facts"
        example = "member invoice‮fdp.exe\ttype=data"
        near_miss = "member invoice.pdf\ttype=PDF document"
    strings:
        $fact = /\n(member|name) [^\t]*\xe2\x80\xae/
    condition:
        any of them
}

rule attachment_is_disguised
{
    meta:
        title = "A file is named as a document or a picture, and is something else"
        severity = "medium"
        tactic = "stealth"
        attack = "T1036.008"
        target = "facts"
        example = "member invoice.pdf\ttype=HTML or XML document"
        near_miss = "member invoice.doc\ttype=RTF document"
    strings:
        $fact = /\nmember [^\t]*\.(pdf|docx|xlsx|jpe?g|png)\t[^\n]*type=(Windows|ELF|PowerShell|batch|shell script|HTML|ISO)/ nocase
    condition:
        any of them
}

rule attachment_is_locked
{
    meta:
        title = "A locked attachment comes with its password"
        severity = "low"
        tactic = "stealth"
        attack = "T1027.013"
        target = "facts"
        example = "locked with a password\topened=yes\ndocument e-mail\tmail=yes"
        near_miss = "locked with a password\topened=yes\ndocument PDF document\tmail=no\tattached=no"
    strings:
        $locked = /\nlocked with a password\t[^\n]*opened=yes/
        $mail = /\ndocument [^\n]*\t(mail|attached)=yes/ private
    condition:
        all of them
}

// Excel does the same to a workbook whose structure is protected.
rule document_has_the_default_lock
{
    meta:
        title = "A document is locked with the password that Office tries by itself"
        severity = "low"
        tactic = "stealth"
        attack = "T1027.013"
        target = "facts"
        example = "locked with the default password\topened=yes"
        near_miss = "locked with a password\topened=yes"
    strings:
        $fact = "\nlocked with the default password\t"
    condition:
        any of them
}

rule document_embeds_a_program
{
    meta:
        title = "A document embeds a program or a script"
        severity = "high"
        tactic = "execution"
        attack = "T1204.002 T1027.009"
        target = "facts"
        example = "member run.bat\ttype=batch file\ndocument OneNote document\tmail=no"
        near_miss = "member figures.xlsx\ttype=Office document\ndocument Office document\tmail=no"
    strings:
        $named = /\n(member [^\t]*|object [^\n]*\tname=[^\t\n]*)\.(exe|scr|pif|cpl|msi|msc|hta|vbs|vbe|js|jse|wsf|wsh|lnk|url|scf|bat|cmd|ps1|chm|xll|reg|jar|iqy|slk|library-ms|search-ms|searchconnector-ms|settingcontent-ms|appref-ms)[\t\n]/ nocase
        $typed = /\nmember [^\n]*\ttype=(Windows (shortcut|installer|Script|program)|PowerShell|batch|ELF)/
        $document = /\ndocument (Office|RTF|PDF|OneNote|calendar)/ private
    condition:
        ($named or $typed) and $document
}

rule shortcut_runs_a_command
{
    meta:
        title = "A shortcut gives a command to a shell or a script host"
        severity = "high"
        tactic = "execution"
        attack = "T1204.002 T1059"
        target = "facts"
        example = "shortcut C:\\Windows\\System32\\cmd.exe\targuments=yes"
        near_miss = "shortcut C:\\Windows\\System32\\cmd.exe\targuments=no"
    strings:
        $fact = /\nshortcut ([^\t]*[\\\/])?((powershell|pwsh|cmd|mshta|wscript|cscript|rundll32|regsvr32|certutil|bitsadmin|msiexec|conhost|forfiles|wmic|curl|ssh|schtasks)(\.exe)?|%comspec%)\t[^\n]*arguments=yes/ nocase
    condition:
        any of them
}

rule shortcut_is_disguised
{
    meta:
        title = "A shortcut pads its command out of sight, or wears a document's icon"
        severity = "medium"
        tactic = "stealth"
        attack = "T1027.012 T1036"
        target = "facts"
        example = "shortcut cmd.exe\targuments=yes\tpadded=yes"
        near_miss = "shortcut app.exe\targuments=yes\tpadded=no\ticon=app.exe"
    strings:
        $fact = /\nshortcut [^\n]*\targuments=yes[^\n]*\t(padded=yes|icon=[^\t\n]*(\.pdf|\.docx?|acro|wordicon))/ nocase
    condition:
        any of them
}

rule shortcut_opens_a_remote_program
{
    meta:
        title = "A shortcut opens a program or a script on another machine"
        severity = "high"
        tactic = "execution"
        attack = "T1204.002 T1105"
        target = "facts"
        example = "link file://203.0.113.9/share/a.exe\thow=target\ttrusted=no"
        near_miss = "link https://a.example/news\thow=target\ttrusted=no"
    strings:
        $fact = /\nlink \w+:\/\/[^\/\t]+\/[^\t?]*\.(exe|scr|pif|cpl|msi|msc|hta|vbs|vbe|js|jse|wsf|wsh|lnk|url|scf|bat|cmd|ps1|chm|xll|reg|jar|iqy|slk|library-ms|search-ms|searchconnector-ms|settingcontent-ms|appref-ms|zip)([\/?][^\t]*)?\t[^\n]*how=target\ttrusted=no/ nocase
    condition:
        any of them
}

rule remote_desktop_shares_the_machine
{
    meta:
        title = "A remote desktop file hands drives or credentials to its server"
        severity = "medium"
        tactic = "collection"
        attack = "T1021.001 T1039"
        target = "facts"
        example = "setting drivestoredirect=*\tat=document-0\nlink rdp://a.example\thow=target\tours=no"
        near_miss = "setting drivestoredirect=\tat=document-0\nlink rdp://a.example\thow=target\tours=no"
    strings:
        $shares = /\nsetting (drivestoredirect=[^\t]|redirectdrives=1|remoteapplicationmode=1)/
        $server = /\nlink rdp:[^\n]*\tours=no/
    condition:
        all of them
}

rule spreadsheet_fetches_its_content
{
    meta:
        title = "A query file fills a spreadsheet from elsewhere"
        severity = "medium"
        tactic = "execution"
        attack = "T1204.002"
        target = "facts"
        example = "document spreadsheet that fetches or runs something\tmail=no\nlink http://a.example/q\thow=target\ttrusted=no\nname a.iqy\tat=document-0"
        near_miss = "document spreadsheet that fetches or runs something\tmail=no\nlink http://a.example/q\thow=target\ttrusted=no\nname a.csv\tat=document-0"
    strings:
        $link = /\nlink [^\n]*\thow=target\ttrusted=no/
        $query = /\n(name [^\t]*\.[ior]qy|code WEB)\t/ nocase private
        $type = "\ndocument spreadsheet that" private
    condition:
        all of them
}
