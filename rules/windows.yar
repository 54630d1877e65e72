// Behaviour rules for Windows programs under Wine. docs/rules.md explains the format.
// The field own_product marks a step by which an installer has its own program started. docs/windows.md says when.

rule windows_run_key
{
    meta:
        title = "Sets a Run key, to start at log-on"
        severity = "high"
        tactic = "persistence"
        attack = "T1547.001 T1112"
        target = "behaviour"
        example = "reg_set HKCU\\Software\\Microsoft\\Windows\\CurrentVersion\\Run\\Updater\tresult=ok"
        near_miss = "reg_set HKCU\\Software\\Microsoft\\Windows\\CurrentVersion\\RunMRU\\a\tresult=ok"
    strings:
        $key = /\nreg_set [^\t]*\\CurrentVersion\\(Policies\\Explorer\\)?Run(Once|OnceEx|Services)?\\/ nocase
        $own = /\nreg_set [^\n]*\town_product=run key\t/
    condition:
        #key > #own
}

rule windows_startup_folder
{
    meta:
        title = "Puts a file in the start-up folder"
        severity = "high"
        tactic = "persistence"
        attack = "T1547.001"
        target = "behaviour"
        example = "modify C:\\users\\a\\AppData\\Roaming\\Microsoft\\Windows\\Start Menu\\Programs\\Startup\\a.bat\tresult=ok"
        near_miss = "modify C:\\users\\a\\AppData\\Roaming\\Microsoft\\Windows\\Start Menu\\Programs\\a.lnk\tresult=ok"
    strings:
        $file = /\nmodify [^\t]*\\Start Menu\\Programs\\Startup\\/ nocase
        $own = /\nmodify [^\n]*\town_product=start-up folder\t/
    condition:
        #file > #own
}

rule windows_scheduled_task
{
    meta:
        title = "Creates a scheduled task"
        severity = "high"
        tactic = "persistence"
        attack = "T1053.005"
        target = "behaviour"
        example = "command C:\\windows\\system32\\schtasks.exe /create /tn a /tr a.exe\tresult=ok"
        near_miss = "command schtasks /query\tresult=ok"
    strings:
        $tool = /\ncommand ([^\t]*[\\ "&])?schtasks(\.exe)?"? [^\t]*[\/-]create/ nocase
        $logged = /\ntask [^\n]*\tchange=created\t/
        $file = /\nmodify C:\\windows\\(system32\\)?Tasks\\/ nocase
        $own = /\nexec [^\n]*\town_product=task\t/
    condition:
        $file or $logged or #tool > #own
}

rule windows_logon_hook
{
    meta:
        title = "Hooks the log-on or the start of another program"
        severity = "high"
        tactic = "persistence"
        attack = "T1547.004 T1546.012"
        target = "behaviour"
        example = "reg_set HKLM\\Software\\Microsoft\\Windows NT\\CurrentVersion\\Winlogon\\Userinit\tresult=ok"
        near_miss = "reg_set HKLM\\Software\\Microsoft\\Windows NT\\CurrentVersion\\Winlogon\\Background\tresult=ok"
    strings:
        $logon = /\nreg_set [^\t]*\\(Winlogon\\(Shell|Userinit)|Windows\\AppInit_DLLs)\t/ nocase
        $debugger = /\nreg_set [^\t]*\\Image File Execution Options\\[^\t]*\\Debugger\t/ nocase
    condition:
        any of them
}

rule windows_service
{
    meta:
        title = "Creates a service"
        severity = "medium"
        tactic = "persistence"
        attack = "T1543.003"
        target = "behaviour"
        example = "command C:\\windows\\system32\\sc.exe create a binPath= a.exe\tresult=ok"
        near_miss = "command sc query a\tresult=ok"
    strings:
        $tool = /\ncommand ([^\t]*[\\ "&])?sc(\.exe)?"? create / nocase
        $key = /\nreg_set [^\t]*\\Services\\[^\t]*\\(ImagePath|ServiceDll)\t/ nocase
        $own = /\n(exec|reg_set) [^\n]*\town_product=service\t/
    condition:
        #tool + #key > #own
}

rule windows_recovery_removed
{
    meta:
        title = "Deletes shadow copies or turns recovery off"
        severity = "critical"
        tactic = "impact"
        attack = "T1490"
        target = "behaviour"
        example = "command C:\\windows\\system32\\vssadmin.exe delete shadows /all\tresult=ok"
        near_miss = "command vssadmin list shadows\tresult=ok"
    strings:
        $shadows = /\ncommand ([^\t]*[\\ "&])?(vssadmin(\.exe)?"? (delete|resize) shadow|wmic(\.exe)?"? shadowcopy[^\t]* delete)/ nocase
        $backups = /\ncommand ([^\t]*[\\ "&])?(wbadmin(\.exe)?"? delete |bcdedit[^\t]*recoveryenabled no)/ nocase
    condition:
        any of them
}

rule windows_defender_disabled
{
    meta:
        title = "Turns off the virus scanner or the firewall"
        severity = "high"
        tactic = "defense-impairment"
        attack = "T1685 T1686.003"
        target = "behaviour"
        example = "reg_set HKLM\\Software\\Policies\\Microsoft\\Windows Defender\\DisableAntiSpyware\tresult=ok"
        near_miss = "reg_set HKLM\\Software\\Example\\DisableTips\tresult=ok"
    strings:
        $key = /\nreg_set [^\t]*\\Windows Defender\\[^\t]*(Disable|Exclusions)/ nocase
        $tool = /\ncommand ([^\t]*[\\ "&])?(netsh[^\t]*firewall[^\t]*(state off|mode disable)|(Set|Add)-MpPreference)/ nocase
    condition:
        any of them
}

rule windows_logs_cleared
{
    meta:
        title = "Clears an event log"
        severity = "high"
        tactic = "defense-impairment"
        attack = "T1685.005"
        target = "behaviour"
        example = "command wevtutil.exe cl Security\tresult=ok"
        near_miss = "command wevtutil.exe el\tresult=ok"
    strings:
        $tool = /\ncommand ([^\t]*[\\ "&])?wevtutil(\.exe)?"? (cl|clear-log) / nocase
        $logged = "\nclear_log "
    condition:
        any of them
}

rule windows_encoded_powershell
{
    meta:
        title = "Starts PowerShell with a hidden command"
        severity = "medium"
        tactic = "execution"
        attack = "T1059.001 T1027"
        target = "behaviour"
        example = "command powershell.exe -nop -enc ZQBjAGgAbwAgAGgAaQA=\tresult=ok"
        near_miss = "command powershell.exe -File a.ps1\tresult=ok"
    strings:
        $tool = /\ncommand ([^\t]*[\\ "&])?powershell(\.exe)?"? ([^\t]* )?[\/-](e|en|enc|encodedcommand) [A-Za-z0-9+\/]{16}/ nocase
    condition:
        any of them
}

rule windows_registry_change
{
    meta:
        title = "Changes the registry"
        severity = "info"
        tactic = "defense-impairment"
        attack = "T1112"
        target = "behaviour"
        example = "reg_set HKCU\\Software\\Example\\a\tresult=ok"
        near_miss = "read C:\\a.reg\tresult=ok"
    strings:
        $seen = /\nreg_(set|delete) / nocase
    condition:
        any of them
}

rule windows_product_starts_by_itself
{
    meta:
        title = "Has the product that it installs start by itself"
        severity = "info"
        tactic = "persistence"
        attack = "T1547.001"
        target = "behaviour"
        example = "reg_set HKCU\\Run\\Notes\tresult=ok\town_product=run key\tby=a.exe"
        near_miss = "reg_set HKCU\\Run\\Notes\tresult=ok\tby=a.exe"
    strings:
        $seen = /\n(reg_set|modify|exec) [^\n]*\town_product=/
    condition:
        $seen
}

rule windows_root_certificate
{
    meta:
        title = "Has Windows trust a root certificate of its own"
        severity = "medium"
        tactic = "defense-impairment"
        attack = "T1553.004"
        target = "behaviour"
        example = "reg_set HKLM\\Software\\Microsoft\\SystemCertificates\\Root\\Certificates\\AB12\\Blob\tresult=ok"
        near_miss = "reg_set HKLM\\Software\\Microsoft\\SystemCertificates\\My\\Certificates\\AB12\\Blob\tresult=ok"
    strings:
        $key = /\nreg_set [^\t]*\\SystemCertificates\\Root\\Certificates\\/ nocase
        $tool = /\ncommand ([^\t]*[\\ "&])?certutil(\.exe)?"? [^\t]*-addstore [^\t]*root/ nocase
    condition:
        any of them
}
