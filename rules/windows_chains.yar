// Behaviour rules for Windows lures, and the tools through which they fetch their next stage.
// docs/rules.md explains the format.

rule windows_shortcut_starts_an_interpreter
{
    meta:
        title = "A shortcut starts a shell or a script host"
        severity = "medium"
        tactic = "execution"
        attack = "T1204.002"
        target = "behaviour"
        example = "command C:\\windows\\system32\\hosts\\open.exe wait C:\\windows\\system32\\cmd.exe /c echo a C:\\a.lnk\tresult=ok\trole=other"
        near_miss = "command C:\\windows\\system32\\hosts\\open.exe wait C:\\windows\\notepad.exe C:\\a.lnk\tresult=ok\trole=other"
    strings:
        $seen = /\ncommand [^\t ]*\\hosts\\open\.exe wait ([^\t ]*\\)?(powershell|pwsh|cmd|mshta|[wc]script|rundll32|regsvr32|msiexec|certutil|bitsadmin|conhost|schtasks|forfiles|wmic|%comspec%)(\.exe)? [^\t]*\.lnk\t/ nocase
    condition:
        any of them
}

rule windows_powershell_hidden
{
    meta:
        title = "Starts PowerShell without a window"
        severity = "medium"
        tactic = "stealth"
        attack = "T1564.003 T1059.001"
        target = "behaviour"
        example = "command powershell.exe -w hidden -c a\tresult=ok\trole=other"
        near_miss = "command powershell.exe -w normal -c a\tresult=ok\trole=other"
    strings:
        $tool = /\ncommand ([^\t]*[\\ "&])?(powershell|pwsh)(\.exe)?"? ([^\t]* )?[\/-]w[a-z]* "?(h[a-z]*|1)"? / nocase
    condition:
        any of them
}

rule windows_powershell_downloads
{
    meta:
        title = "PowerShell fetches something"
        severity = "medium"
        tactic = "command-and-control"
        attack = "T1105 T1059.001"
        target = "behaviour"
        example = "http https://a.example/a\tresult=ok\trole=other\tby=C:\\windows\\system32\\powershell.exe"
        near_miss = "read C:\\a.ps1\tresult=ok\trole=other\tby=C:\\windows\\system32\\powershell.exe"
    strings:
        $seen = /\nhttp [^\n]*\tby=([^\t\n]*\\)?(powershell|pwsh)\b/ nocase
    condition:
        any of them
}

rule windows_powershell_runs_what_it_fetches
{
    meta:
        title = "PowerShell runs what it fetches, without a file"
        severity = "high"
        tactic = "execution"
        attack = "T1059.001 T1620"
        target = "behaviour"
        example = "code IEX (New-Object Net.WebClient).DownloadString($u)\tresult=ok\trole=other\tin=PowerShell"
        near_miss = "code (New-Object Net.WebClient).DownloadString($u)\tresult=ok\trole=other\tin=PowerShell"
    strings:
        $before = /\ncode [^\t]*(iex|invoke-expression|assembly\]::load)\b[^\t]*(download(string|data)|iwr|irm|invoke-(webrequest|restmethod))\b/ nocase
        $after = /\ncode [^\t]*(downloadstring|iwr|irm|invoke-(webrequest|restmethod))\b[^\t]*\| *(iex|invoke-expression)\b/ nocase
    condition:
        any of them
}

rule windows_script_host_downloads
{
    meta:
        title = "A Windows script fetches something"
        severity = "medium"
        tactic = "command-and-control"
        attack = "T1105 T1059.005 T1059.007"
        target = "behaviour"
        example = "http https://a.example/a\tresult=ok\trole=other\tby=C:\\windows\\system32\\hosts\\cscript.exe"
        near_miss = "read C:\\a.js\tresult=ok\trole=other\tby=C:\\windows\\system32\\hosts\\cscript.exe"
    strings:
        $seen = /\nhttp [^\n]*\tby=[^\t\n]*\\[wc]script\.exe/ nocase
    condition:
        any of them
}

rule windows_script_host_starts_a_shell
{
    meta:
        title = "A Windows script starts a shell or another interpreter"
        severity = "medium"
        tactic = "execution"
        attack = "T1059.003 T1059.005 T1059.007"
        target = "behaviour"
        example = "exec C:\\windows\\system32\\cmd.exe\tresult=ok\trole=other\tparent=C:\\windows\\system32\\hosts\\cscript.exe\tfolder=/"
        near_miss = "exec C:\\windows\\notepad.exe\tresult=ok\trole=other\tparent=C:\\windows\\system32\\hosts\\cscript.exe\tfolder=/"
    strings:
        $seen = /\nexec ([^\t]*\\)?(powershell|pwsh|cmd|mshta|[wc]script|rundll32|regsvr32|msiexec|certutil|bitsadmin|conhost|schtasks|forfiles|wmic)(\.exe)?\t[^\n]*\tparent=[^\t]*\\hosts\\cscript\.exe\t/ nocase
    condition:
        any of them
}

rule windows_script_in_many_layers
{
    meta:
        title = "A script unwraps itself again and again"
        severity = "medium"
        tactic = "stealth"
        attack = "T1027 T1140"
        target = "behaviour"
        example = "layer JScript\tresult=ok\trole=other\tnumber=4\tby=a"
        near_miss = "layer JScript\tresult=ok\trole=other\tnumber=2\tby=a"
    strings:
        $seen = /\nlayer [^\n]*\tnumber=4\t/ nocase
    condition:
        any of them
}

rule windows_certutil_downloads
{
    meta:
        title = "Fetches a file with certutil"
        severity = "high"
        tactic = "command-and-control"
        attack = "T1105"
        target = "behaviour"
        example = "command certutil -urlcache -split -f https://a.example/a a.exe\tresult=ok\trole=other"
        near_miss = "command certutil -hashfile a.exe SHA256\tresult=ok\trole=other"
    strings:
        $tool = /\ncommand ([^\t]*[\\ "&])?certutil(\.exe)?"? [^\t]*(urlcache|verifyctl)[^\t]*(https?|ftp):/ nocase
    condition:
        any of them
}

rule windows_certutil_decodes
{
    meta:
        title = "Decodes a file with certutil"
        severity = "medium"
        tactic = "stealth"
        attack = "T1140"
        target = "behaviour"
        example = "command certutil -decode a.txt a.exe\tresult=ok\trole=other"
        near_miss = "command certutil -dump a.cer\tresult=ok\trole=other"
    strings:
        $tool = /\ncommand ([^\t]*[\\ "&])?certutil(\.exe)?"? [^\t]*[\/-]decode/ nocase
    condition:
        any of them
}

rule windows_bitsadmin_downloads
{
    meta:
        title = "Fetches a file with bitsadmin"
        severity = "high"
        tactic = "command-and-control"
        attack = "T1105 T1197"
        target = "behaviour"
        example = "command bitsadmin /transfer a https://a.example/a C:\\a.exe\tresult=ok\trole=other"
        near_miss = "command bitsadmin /list\tresult=ok\trole=other"
    strings:
        $tool = /\ncommand ([^\t]*[\\ "&])?bitsadmin(\.exe)?"? [^\t]*\/(transfer|addfile) [^\t]*https?:/ nocase
    condition:
        any of them
}

rule windows_mshta_runs_remote_code
{
    meta:
        title = "Has mshta run code from the web or from its command line"
        severity = "high"
        tactic = "stealth"
        attack = "T1218.005"
        target = "behaviour"
        example = "command mshta https://a.example/a.hta\tresult=ok\trole=other"
        near_miss = "command mshta C:\\a.hta\tresult=ok\trole=other"
    strings:
        $tool = /\ncommand ([^\t]*[\\ "&])?mshta(\.exe)?"? +"?(https?|(java|vb)script|about):/ nocase
    condition:
        any of them
}

rule windows_regsvr32_runs_a_scriptlet
{
    meta:
        title = "Has regsvr32 run a scriptlet"
        severity = "high"
        tactic = "stealth"
        attack = "T1218.010"
        target = "behaviour"
        example = "command regsvr32 /s /u /i:https://a.example/a.sct scrobj.dll\tresult=ok\trole=other"
        near_miss = "command regsvr32 /s a.dll\tresult=ok\trole=other"
    strings:
        $tool = /\ncommand ([^\t]*[\\ "&])?regsvr32(\.exe)?"? [^\t]*[\/-]i:[^\t]*scrobj/ nocase
    condition:
        any of them
}

rule windows_rundll32_runs_a_script
{
    meta:
        title = "Has rundll32 run a script"
        severity = "high"
        tactic = "stealth"
        attack = "T1218.011"
        target = "behaviour"
        example = "command rundll32 javascript:\"\\..\\mshtml,RunHTMLApplication \";a()\tresult=ok\trole=other"
        near_miss = "command rundll32 a.dll,Start\tresult=ok\trole=other"
    strings:
        $tool = /\ncommand ([^\t]*[\\ "&])?rundll32(\.exe)?"? +"?(java|vb)script:/ nocase
    condition:
        any of them
}

rule windows_msiexec_installs_from_the_web
{
    meta:
        title = "Has Windows Installer install from the web"
        severity = "high"
        tactic = "stealth"
        attack = "T1218.007"
        target = "behaviour"
        example = "command msiexec /qn /i https://a.example/a.msi\tresult=ok\trole=other"
        near_miss = "command msiexec /qn /i C:\\a.msi\tresult=ok\trole=other"
    strings:
        $tool = /\ncommand ([^\t]*[\\ "&])?msiexec(\.exe)?"? [^\t]*[\/-](i|package) *"?https?:/ nocase
    condition:
        any of them
}
