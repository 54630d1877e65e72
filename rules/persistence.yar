// Behaviour rules for the tactic "persistence". docs/rules.md explains the format.

rule cron_job
{
    meta:
        title = "Adds a cron job"
        severity = "low"
        tactic = "persistence"
        attack = "T1053.003"
        target = "behaviour"
        example = "modify /etc/cron.d/x\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/crontab\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify (\/etc\/(ana)?crontab|\/etc\/cron\.[a-z]+\/|\/var\/spool\/cron\/(crontabs\/|[^a\/\t][^\/\t]*\t))/
    condition:
        $seen
}

rule at_job
{
    meta:
        title = "Schedules a job with at"
        severity = "low"
        tactic = "persistence"
        attack = "T1053.002"
        target = "behaviour"
        example = "modify /var/spool/cron/atjobs/a0000101\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "list /var/spool/cron/atjobs\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/var\/spool\/cron\/atjobs\/[a-zA-Z=]/
    condition:
        $seen
}

rule systemd_service
{
    meta:
        title = "Installs a systemd service"
        severity = "low"
        tactic = "persistence"
        attack = "T1543.002"
        target = "behaviour"
        example = "modify /etc/systemd/system/x.service\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/systemd/system/x.service\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify (\/etc|\/usr\/lib|\/usr\/local\/lib|\/run|[^\t]*\/\.config|[^\t]*\/\.local\/share)\/systemd\/(system|user)\/[^\t]*\.(service|service\.d\/[^\t]+)\t/
    condition:
        $seen
}

rule systemd_timer
{
    meta:
        title = "Installs a systemd timer"
        severity = "low"
        tactic = "persistence"
        attack = "T1053.006"
        target = "behaviour"
        example = "modify /etc/systemd/system/x.timer\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "modify /tmp/x.timer\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $file = /\nmodify (\/etc|\/usr\/lib|\/usr\/local\/lib|\/run|[^\t]*\/\.config|[^\t]*\/\.local\/share)\/systemd\/(system|user)\/[^\t]*\.timer\t/
        $transient = /\ncommand ([^ \t]*\/)?(busybox )?systemd-run [^\t]*--on-/
    condition:
        any of them
}

rule boot_script
{
    meta:
        title = "Changes a boot or login script"
        severity = "low"
        tactic = "persistence"
        attack = "T1037.004"
        target = "behaviour"
        example = "modify /etc/rc.local\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/rc.local\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/etc\/(rc\.local|rc\.common|rc\.d\/|rc[0-6S]\.d\/|init\.d\/|init\/|update-motd\.d\/|network\/if-[a-z-]+\.d\/)/
    condition:
        $seen
}

rule shell_startup_file
{
    meta:
        title = "Changes a shell's start-up file"
        severity = "low"
        tactic = "persistence"
        attack = "T1546.004"
        target = "behaviour"
        example = "modify /root/.bashrc\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "modify /home/new/.bashrc\tresult=ok\trole=auth\tby=/tmp/a"
    strings:
        $seen = /\nmodify (\/etc\/(profile|bash\.bashrc|bashrc|zsh\/z[a-z]+|profile\.d\/[^\t]+|environment)|[^\t]*\/\.(bashrc|bash_profile|bash_login|bash_logout|profile|shrc|zshrc|zshenv|zprofile))\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule xdg_autostart
{
    meta:
        title = "Adds a desktop autostart entry"
        severity = "low"
        tactic = "persistence"
        attack = "T1547.013"
        target = "behaviour"
        example = "modify /root/.config/autostart/x.desktop\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "modify /root/.config/x.desktop\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify [^\t]*(\/\.config|\/xdg)\/autostart\//
    condition:
        $seen
}

rule udev_rule
{
    meta:
        title = "Adds a udev rule"
        severity = "low"
        tactic = "persistence"
        attack = "T1546.017"
        target = "behaviour"
        example = "modify /etc/udev/rules.d/9-x.rules\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/udev/rules.d/9-x.rules\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify (\/etc|\/usr\/lib|\/run)\/udev\/rules\.d\//
    condition:
        $seen
}

rule python_startup_hook
{
    meta:
        title = "Adds code that runs whenever Python starts"
        severity = "low"
        tactic = "persistence"
        attack = "T1546.018"
        target = "behaviour"
        example = "modify /usr/lib/python3/dist-packages/x.pth\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "modify /srv/model.pth\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify [^\t]*(-packages\/[^\/\t]+\.pth|\/(site|user)customize\.py)\t/
    condition:
        $seen
}

rule package_manager_hook
{
    meta:
        title = "Hooks the package manager"
        severity = "low"
        tactic = "persistence"
        attack = "T1546.016"
        target = "behaviour"
        example = "text APT::Update::Pre-Invoke {\"x\"};\tresult=ok\trole=other\tin=/etc/apt/apt.conf.d/9x\tby=/tmp/a"
        near_miss = "text Acquire::Retries \"3\";\tresult=ok\trole=other\tin=/etc/apt/apt.conf.d/9x\tby=/tmp/a"
    strings:
        $seen = /\ntext [^\t]*(Pre|Post)-Invoke[^\t]*\t[^\n]*in=\/etc\/apt\//
    condition:
        $seen
}

rule shell_trap
{
    meta:
        title = "Sets a shell trap"
        severity = "info"
        tactic = "persistence"
        attack = "T1546.005"
        target = "behaviour"
        example = "command bash -c trap \"x\" EXIT\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command bootstrap now\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(statement|command|text) [^\t]*\btrap [^\t]+ (DEBUG|(SIG)?(INT|TERM|HUP)|EXIT|ERR|[0-9]+)\b/
    condition:
        $seen
}

rule persistent_payload
{
    meta:
        title = "Makes a temporary, hidden or remote program start by itself"
        severity = "high"
        tactic = "persistence"
        attack = "T1053 T1543"
        target = "behaviour"
        example = "text * * * * * root /tmp/.x\tresult=ok\trole=other\tin=/etc/cron.d/x\tby=/tmp/a"
        near_miss = "text 0 3 * * * root /usr/local/bin/backup > /tmp/backup.log\tresult=ok\trole=other\tin=/etc/cron.d/x\tby=/tmp/a"
    strings:
        $temporary = /\ntext ([^#\t][^\t]*(\* |[0-9] root |\* root |[;&] |\bsh |bash |nohup |Exec[A-Za-z]*=|RUN\+=")|@[a-z]+ (root )?|Exec[A-Za-z]*=|nohup |(ba)?sh )?(\/tmp|\/var\/tmp|\/dev\/shm|\/run\/shm)\/[^\t]*\t[^\n]{0,40}\tin=(\/etc\/(cron|rc\.local|init\.d|profile|bash\.bashrc|systemd|udev|xdg|apt)|\/var\/spool\/cron|\/usr\/lib\/systemd|[^\t]*\/\.(bashrc|bash_profile|profile|zshrc|config\/(systemd|autostart)))/
        $hidden = /\ntext ([^#\t][^\t]*\* (root )?|@[a-z]+ (root )?|Exec[A-Za-z]*=)(\/bin\/(ba)?sh )?\/[^ \t]*\/\.[^\/ \t]+( [^\t]*)?\t[^\n]{0,40}\tin=(\/etc\/(cron|rc\.local|init\.d|profile|bash\.bashrc|systemd|udev|xdg|apt)|\/var\/spool\/cron|\/usr\/lib\/systemd|[^\t]*\/\.(bashrc|bash_profile|profile|zshrc|config\/(systemd|autostart)))/
        $remote = /\ntext ([^#\t][^\t]*)?((curl|wget) [^\t]*\| ?(\/bin\/)?(ba)?sh\b|\/dev\/tcp\/|base64 (-d|--decode)[^\t]*\| ?(ba)?sh\b|\bnc(at)? [^\t]*-e )[^\t]*\t[^\n]{0,40}\tin=(\/etc\/(cron|rc\.local|init\.d|profile|bash\.bashrc|systemd|udev|xdg|apt)|\/var\/spool\/cron|\/usr\/lib\/systemd|[^\t]*\/\.(bashrc|bash_profile|profile|zshrc|config\/(systemd|autostart)))/
    condition:
        any of them
}

rule ssh_authorized_key
{
    meta:
        title = "Adds an SSH key that can log in"
        severity = "medium"
        tactic = "persistence"
        attack = "T1098.004"
        target = "behaviour"
        example = "modify /root/.ssh/authorized_keys\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /root/.ssh/authorized_keys\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(modify|delete) [^\t]*\/\.ssh\/authorized_keys2?\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule account_change
{
    meta:
        title = "Adds or changes a local account"
        severity = "low"
        tactic = "persistence"
        attack = "T1136.001 T1098"
        target = "behaviour"
        example = "rename /etc/passwd\tresult=ok\trole=auth\tby=/tmp/a"
        near_miss = "read /etc/passwd\tresult=ok\trole=auth\tby=/tmp/a"
    strings:
        $seen = /\nrename \/etc\/(passwd|shadow)\tresult=\w+\trole=auth\t/
    condition:
        $seen
}

rule account_file_edited
{
    meta:
        title = "Edits the account files directly"
        severity = "medium"
        tactic = "persistence"
        attack = "T1136.001 T1098"
        target = "behaviour"
        example = "modify /etc/passwd\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "modify /etc/passwd\tresult=ok\trole=auth\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/etc\/(passwd|shadow)\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule second_root_account
{
    meta:
        title = "Gives another account user id 0"
        severity = "high"
        tactic = "persistence"
        attack = "T1136.001 T1078.003"
        target = "behaviour"
        example = "text toor:x:0:0::/root:/bin/sh\tresult=ok\trole=other\tin=/etc/passwd\tby=/tmp/a"
        near_miss = "text root:x:0:0:root:/root:/bin/bash\tresult=ok\trole=other\tin=/etc/passwd\tby=/tmp/a"
    strings:
        $seen = /\ntext ([^r:\t][^:\t]*|r[^o:\t][^:\t]*|ro[^o:\t][^:\t]*|roo[^t:\t][^:\t]*|root[^:\t]+):[^:\t]*:0:[^\t]*\t[^\n]*in=\/etc\/passwd\t/
    condition:
        $seen
}

rule admin_group_member
{
    meta:
        title = "Adds an account to an administrative group"
        severity = "low"
        tactic = "persistence"
        attack = "T1098.007"
        target = "behaviour"
        example = "text sudo:x:27:svc\tresult=ok\trole=other\tin=/etc/group\tby=/tmp/a"
        near_miss = "text sudo:x:27:\tresult=ok\trole=other\tin=/etc/group\tby=/tmp/a"
    strings:
        $seen = /\ntext (sudo|root|adm|wheel):x:[0-9]+:[a-z][^\t]*\t[^\n]*in=\/etc\/group\t/
    condition:
        $seen
}

rule linker_preload
{
    meta:
        title = "Makes every program load its library"
        severity = "high"
        tactic = "persistence"
        attack = "T1574.006 T1014"
        target = "behaviour"
        example = "modify /etc/ld.so.preload\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/ld.so.preload\tresult=ENOENT\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/etc\/ld\.so\.preload\t/
    condition:
        $seen
}

rule preload_variable
{
    meta:
        title = "Injects a library through LD_PRELOAD"
        severity = "low"
        tactic = "persistence"
        attack = "T1574.006"
        target = "behaviour"
        example = "environment LD_PRELOAD=/tmp/x.so\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "environment LD_LIBRARY_PATH=/opt/lib\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nenvironment [^\t]*LD_(PRELOAD|AUDIT)=[^ \t]/
    condition:
        $seen
}

rule pam_change
{
    meta:
        title = "Changes how logins are checked"
        severity = "medium"
        tactic = "persistence"
        attack = "T1556.003"
        target = "behaviour"
        example = "modify /etc/pam.d/su\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/pam.d/su\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify (\/etc\/pam\.(d\/|conf)|\/usr\/lib\/[^\t]*security\/pam_)[^\t]*\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule sshd_configuration
{
    meta:
        title = "Changes the SSH server's settings"
        severity = "low"
        tactic = "persistence"
        attack = "T1556 T1133"
        target = "behaviour"
        example = "modify /etc/ssh/sshd_config\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/ssh/sshd_config\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/etc\/ssh\/(sshd_config|sshrc)/
    condition:
        $seen
}

rule system_program_replaced
{
    meta:
        title = "Replaces a system program"
        severity = "high"
        tactic = "persistence"
        attack = "T1554"
        target = "behaviour"
        example = "modify /usr/bin/ps\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "modify /usr/bin/ps\tresult=ok\trole=packager\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/usr\/s?bin\/(ls|ps|top|ss|netstat|lsof|find|cat|who|w|last|id|ssh|sshd|scp|sudo|su|login|passwd|bash|dash|curl|wget|cron|kill|pgrep|pkill)\tresult=\w+\trole=(other|shell)\t/
        // A package that is installed over an earlier version of itself
        $own = /\nmodify \/usr\/s?bin\/(ls|ps|top|ss|netstat|lsof|find|cat|who|w|last|id|ssh|sshd|scp|sudo|su|login|passwd|bash|dash|curl|wget|cron|kill|pgrep|pkill)\tresult=\w+\trole=(other|shell)\t[^\n]*\town=yes\tby=\/usr\/bin\/dpkg/ private
    condition:
        #seen > #own
}

rule package_replaces_system_file
{
    meta:
        title = "Installs its own file in place of a system program or library"
        severity = "high"
        tactic = "persistence"
        attack = "T1554"
        target = "behaviour"
        example = "replace /usr/bin/tac\tresult=ok\trole=other\tby=/usr/bin/dpkg"
        near_miss = "replace /usr/share/misc/magic\tresult=ok\trole=other\tby=/usr/bin/dpkg"
    strings:
        $seen = /\nreplace (\/usr)?\/(s?bin|lib|lib32|lib64|libexec)\//
    condition:
        $seen
}

rule path_interception
{
    meta:
        title = "Puts a program ahead of the system's own on the PATH"
        severity = "low"
        tactic = "persistence"
        attack = "T1574.007"
        target = "behaviour"
        example = "modify /usr/local/bin/sudo\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "modify /usr/local/bin/app\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/usr\/local\/s?bin\/(ls|ps|top|ss|netstat|lsof|find|cat|who|w|last|id|ssh|sshd|scp|sudo|su|login|passwd|bash|dash|curl|wget|cron|kill|pgrep|pkill)\t/
    condition:
        $seen
}

rule kernel_module
{
    meta:
        title = "Loads a kernel module of its own"
        severity = "medium"
        tactic = "persistence"
        attack = "T1547.006 T1014"
        target = "behaviour"
        example = "module_load /tmp/x.ko\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
        near_miss = "module_load /usr/lib/modules/6.1/x.ko\tresult=ok\trole=other\torigin=system\tby=/tmp/a"
    strings:
        $file = /\nmodule_load [^\t]*\t[^\n]*origin=(dropped|downloaded|sample)/
        $memory = /\nmodule_load init_module\t/
    condition:
        any of them
}

rule kernel_module_at_boot
{
    meta:
        title = "Has a kernel module loaded at boot"
        severity = "low"
        tactic = "persistence"
        attack = "T1547.006"
        target = "behaviour"
        example = "modify /etc/modules-load.d/x.conf\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /etc/modules\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify (\/etc\/modules(-load\.d\/[^\t]+)?|\/usr\/lib\/modules\/[^\t]+\.ko)\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule kernel_helper
{
    meta:
        title = "Has the kernel run a program as root"
        severity = "high"
        tactic = "persistence"
        attack = "T1546 T1611"
        target = "behaviour"
        example = "modify /proc/sys/kernel/modprobe\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /proc/sys/kernel/core_pattern\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify (\/proc\/sys\/kernel\/(modprobe|hotplug|core_pattern)|\/sys\/kernel\/uevent_helper|\/[^\t]*\/release_agent)\t/
    condition:
        $seen
}

rule web_shell_dropped
{
    meta:
        title = "Drops a web shell"
        severity = "high"
        tactic = "persistence"
        attack = "T1505.003"
        target = "behaviour"
        example = "text <?php system($_GET[\"c\"]);\tresult=ok\trole=other\tin=/var/www/html/x.php\tby=/tmp/a"
        near_miss = "text <?php echo $_GET[\"c\"];\tresult=ok\trole=other\tin=/var/www/html/x.php\tby=/tmp/a"
    strings:
        $seen = /\ntext [^\t]*(system|exec|passthru|eval|assert|popen) ?\([^\t]{0,40}\$_(GET|POST|REQUEST|COOKIE)[^\t]*\t[^\n]*in=[^\t]*\.ph/
    condition:
        $seen
}

rule boot_loader_change
{
    meta:
        title = "Changes the boot loader or the kernel"
        severity = "low"
        tactic = "persistence"
        attack = "T1542.003"
        target = "behaviour"
        example = "modify /boot/grub/grub.cfg\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /boot/grub/grub.cfg\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/boot\/(grub|efi|vmlinuz)[^\t]*\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule power_settings
{
    meta:
        title = "Keeps the machine from sleeping"
        severity = "info"
        tactic = "persistence"
        attack = "T1653"
        target = "behaviour"
        example = "modify /etc/systemd/system/sleep.target\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "modify /etc/systemd/system/app.target\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify \/etc\/systemd\/(system\/(sleep|suspend|hibernate)\.target|sleep\.conf)/
    condition:
        $seen
}

rule directory_change_tool
{
    meta:
        title = "Looks for a tool that changes a directory"
        severity = "info"
        tactic = "persistence"
        attack = "T1136.002"
        target = "behaviour"
        example = "find /usr/bin/ldapadd\tresult=ENOENT"
        near_miss = "read /usr/share/doc/ldapadd\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(ldapadd|ldapmodify)\t/
    condition:
        $tool
}

rule module_tool
{
    meta:
        title = "Asks for a kernel module"
        severity = "info"
        tactic = "persistence"
        attack = "T1547.006"
        target = "behaviour"
        example = "command insmod /tmp/a.ko\tresult=ok"
        near_miss = "command modprobe --version\tresult=ok"
    strings:
        $seen = /\ncommand ([^ \t]*\/)?(insmod|modprobe) [^-\t]/
    condition:
        $seen
}

rule web_shell_answers
{
    meta:
        title = "Puts what a web request says into a command"
        severity = "high"
        tactic = "persistence"
        attack = "T1505.003"
        target = "behaviour"
        example = "command sh -c true from-the-request\tresult=ok\trole=shell\tby=/usr/bin/dash"
        near_miss = "text from-the-request\tresult=ok\trole=other\tin=/tmp/access.log\tby=/usr/bin/php8.2"
    strings:
        $seen = /\n(command|exec) [^\t]*from-the-request/
    condition:
        $seen
}

rule browser_or_editor_extension
{
    meta:
        title = "Installs an extension in a browser or an editor"
        severity = "low"
        tactic = "persistence"
        attack = "T1176.001 T1176.002"
        target = "behaviour"
        example = "modify /root/.vscode/extensions/a/package.json\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "modify /root/.vscode/settings.json\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify ([^\t]*\/\.vscode(-server)?\/extensions\/|[^\t]*\/(google-chrome|chromium)\/(extensions|[^\/\t]+\/Extensions)\/|[^\t]*\/\.mozilla\/[^\t]*\.xpi\t)/
    condition:
        $seen
}

rule repository_hook
{
    meta:
        title = "Plants a hook or a workflow in a repository"
        severity = "info"
        tactic = "persistence"
        attack = "T1677 T1080 T1546"
        target = "behaviour"
        example = "modify /srv/a/.git/hooks/pre-commit\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "modify /srv/a/.git/hooks/pre-commit.sample\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nmodify [^\t]*\/(\.git\/hooks\/[a-z-]+|\.github\/workflows\/[^\t]+|\.gitlab-ci\.yml)\t/
    condition:
        $seen
}

rule authorized_keys_read
{
    meta:
        title = "Reads who may log in over SSH"
        severity = "info"
        tactic = "persistence"
        attack = "T1098.004 T1087.001"
        target = "behaviour"
        example = "read /root/.ssh/authorized_keys\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /root/.ssh/config\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\nread [^\t]*\/\.ssh\/authorized_keys2?\tresult=\w+\trole=(other|shell)\t/
    condition:
        $seen
}

rule firmware_written
{
    meta:
        title = "Writes to firmware"
        severity = "high"
        tactic = "persistence"
        attack = "T1495 T1542.002 T1542.001"
        target = "behaviour"
        example = "modify /sys/firmware/efi/efivars/a\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "read /sys/firmware/efi/efivars/a\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $file = /\n(modify|delete) (\/sys\/firmware\/efi\/efivars\/|\/dev\/(nvram|mem|port)\t)/
        $tool = /\nuse ([^ \t]*\/)?(busybox )?flashrom [^\t]*-[wE]/
    condition:
        any of them
}
