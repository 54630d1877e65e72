// Content rules for kinds of tool that hide and steal. docs/rules.md explains the format.

rule preload_rootkit
{
    meta:
        title = "Contains a library that hides files and processes"
        severity = "high"
        tactic = "stealth"
        attack = "T1014 T1574.006"
        words = "used"
        example = "dlsym readdir64 ld.so.preload process_to_filter"
        near_miss = "dlsym readdir64 ld.so.preload"
    strings:
        $next = "dlsym"
        $listing = "readdir"
        $aim = /process_to_(filter|hide)|MAGIC_(GID|PREFIX|STRING)|hide_(proc|port)s?\b|is_invisible/
        // Also a function of setuptools, so it is in the memory of any Python that builds a package.
        $common = /hide_files?\b/
    condition:
        $next and $listing and ($aim or ($common and filetype == "ELF"))
}

rule kernel_rootkit
{
    meta:
        title = "Contains a kernel module that hides things"
        severity = "high"
        tactic = "stealth"
        attack = "T1014 T1547.006"
        words = "used"
        example = "sys_call_table getdents64 module_hide"
        near_miss = "sys_call_table getdents64"
    strings:
        $hook = /sys_call_table|ftrace_set_filter_ip/
        $listing = "getdents"
        $aim = /module_hide|hide_?module|give_root|hacked_(kill|getdents)|hook_getdents/
    condition:
        all of them
}

rule log_cleaner
{
    meta:
        title = "Contains a tool that removes logins from the logs"
        severity = "medium"
        tactic = "defense-impairment"
        attack = "T1685.006"
        words = "used"
        example = "/var/log/wtmp /var/log/lastlog /var/run/utmp log cleaner"
        near_miss = "/var/log/wtmp /var/log/lastlog /var/run/utmp"
    strings:
        $word1 = "/var/log/wtmp"
        $word2 = "/var/log/lastlog"
        $word3 = "/run/utmp"
        $aim = /log ?(cleaner|wiper)|\bzap(ped|2)\b|cloak/ nocase
    condition:
        all of them
}

rule pam_backdoor
{
    meta:
        title = "Contains a login module that keeps passwords"
        severity = "high"
        tactic = "credential-access"
        attack = "T1556.003"
        words = "used"
        example = "pam_sm_authenticate pam_get_item /tmp/.a %s:%s"
        near_miss = "pam_sm_authenticate pam_get_item"
    strings:
        $module = "pam_sm_authenticate"
        $file = /\/(tmp|var\/tmp|dev\/shm|usr\/share)\/\.[\w.]{1,30}/
        $pair = /%s ?: ?%s/
    condition:
        all of them
}

rule keylogger
{
    meta:
        title = "Contains a keylogger"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1056.001"
        words = "used"
        example = "/dev/input/event0 [BACKSPACE] [ENTER] [TAB]"
        near_miss = "/dev/input/event0 KEY_ENTER"
    strings:
        $source = /\/dev\/input\/event|GetAsyncKeyState|SetWindowsHookEx|pynput\.keyboard|XQueryKeymap/
        $key = /[\[<](BACKSPACE|ENTER|TAB|CAPS ?LOCK|L?SHIFT)[\]>]/
    condition:
        $source and #key >= 3
}

rule browser_stealer
{
    meta:
        title = "Contains a thief of browsers' passwords"
        severity = "high"
        tactic = "credential-access"
        attack = "T1555.003"
        words = "used"
        example = "Login Data SELECT origin_url, username_value, password_value FROM logins api.telegram.org/bot"
        near_miss = "SELECT origin_url, username_value, password_value FROM logins"
    strings:
        $query = /password_value FROM logins|encrypted_value FROM cookies/ nocase
        $away = /api\.telegram\.org\/bot|discord(app)?\.com\/api\/webhooks|requests\.post\(|gofile\.io/
    condition:
        all of them
}

rule wallet_stealer
{
    meta:
        title = "Knows where many wallets are kept"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1005 T1657"
        words = "used"
        example = "nkbihfbeogaeaoehlefnkodbefgpgknn exodus.wallet wallet.dat Electrum/wallets"
        near_miss = "wallet.dat"
    strings:
        $word1 = "nkbihfbeogaeaoehlefnkodbefgpgknn"
        $word2 = "bfnaelmomeimhlpmgjnjophhpkkoljpa"
        $word3 = "exodus.wallet"
        $word4 = "wallet.dat"
        $word5 = "Electrum/wallets"
        $word6 = "Electrum\\wallets"
        $word7 = "atomic\\Local Storage"
    condition:
        4 of them
}

rule token_grabber
{
    meta:
        title = "Contains a thief of chat tokens"
        severity = "medium"
        tactic = "credential-access"
        attack = "T1528"
        words = "used"
        example = "Local Storage leveldb discordcanary dQw4w9WgXcQ: /api/webhooks/"
        near_miss = "Local Storage leveldb"
    strings:
        $store = "leveldb"
        $app = /discord(canary|ptb)/ nocase
        $token = /dQw4w9WgXcQ:|mfa\\\.\[/
    condition:
        all of them
}

rule clipboard_swapper
{
    meta:
        title = "Swaps wallet addresses on the clipboard"
        severity = "medium"
        tactic = "impact"
        attack = "T1115 T1565.003 T1657"
        words = "used"
        example = "pyperclip.paste() pyperclip.copy( [a-km-zA-HJ-NP-Z1-9]{25 0x[a-fA-F0-9]{40}"
        near_miss = "pyperclip.paste() pyperclip.copy("
    strings:
        $get = /pyperclip\.paste\(|GetClipboardData/
        $set = /pyperclip\.copy\(|SetClipboardData/
        $bitcoin = "[a-km-zA-HJ-NP-Z1-9]{2"
        $ether = "0x[a-fA-F0-9]{40}"
    condition:
        all of them
}

rule memory_credential_dumper
{
    meta:
        title = "Contains a tool that takes passwords from memory"
        severity = "high"
        tactic = "credential-access"
        attack = "T1003.001 T1003.007"
        words = "used"
        example = "sekurlsa::logonpasswords lsadump::sam"
        near_miss = "lsass.exe"
    strings:
        $command = /(sekurlsa|lsadump|kerberos)::[a-z]{3,20}/ ascii wide
        $keyring = "gnome-keyring-daemon"
        $login = "gdm-password"
        $memory = /\/proc\/[^\n\/]{1,12}\/mem\b/
    condition:
        #command >= 2 or ($keyring and $login and $memory)
}

rule hidden_url
{
    meta:
        title = "Hides a URL under XOR"
        severity = "medium"
        tactic = "stealth"
        attack = "T1027.013"
        words = "used"
        example = "2..*)`uu 2..*`uu"
        near_miss = "https://a.example/"
    strings:
        $plain = "http://" xor(1-255)
        $secure = "https://" xor(1-255)
        $agent = "Mozilla/5.0" xor(1-255)
        $upper = /HTTPS?\x1a\x0f\x0f/
    condition:
        ($plain or $secure or $agent) and not $upper
}

rule python_hidden_code
{
    meta:
        title = "Contains Python that unpacks code and runs it"
        severity = "medium"
        tactic = "stealth"
        attack = "T1027.010 T1140"
        words = "used"
        example = "exec(zlib.decompress(base64.b64decode('eJxLeJxLeJxLeJxLeJxLeJxLeJxLeJxLeJxLeJxLeJxLeJxL')))"
        near_miss = "data = zlib.decompress(base64.b64decode(text))"
    strings:
        $seen = /\b(exec|eval)\( ?((__import__\(["\x27]\w+["\x27]\)|\w+)\.(b(64|85|32)decode|decompress|loads)\( ?){1,4}b?["\x27][!-~]{40}/
    condition:
        $seen
}

rule obfuscated_javascript
{
    meta:
        title = "Was put through a JavaScript obfuscator"
        severity = "low"
        tactic = "stealth"
        attack = "T1027.010"
        words = "used"
        example = "var _0x1a2b{n}=_0x3c4d(0x1);var _0x1a2b{n}=_0x3c4d(0x1);var _0x1a2b{n}=_0x3c4d(0x1);"
        near_miss = "var _0x1a2b=1;"
    strings:
        $name = /\b_0x[0-9a-f]{4,6}\b/
    condition:
        #name >= 100
}

rule invisible_code
{
    meta:
        title = "Hides data in characters that do not show"
        severity = "low"
        tactic = "stealth"
        attack = "T1027.018"
        words = "used"
        example = "a︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂︁︂"
        near_miss = "a️"
    strings:
        $seen = /(\xEF\xB8[\x80-\x8F]|\xF3\xA0[\x80-\x87][\x80-\xBF]){32}/
    condition:
        $seen
}
