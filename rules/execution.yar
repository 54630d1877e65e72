// Behaviour rules for the tactic "execution". docs/rules.md explains the format.

// Installers do this too, so alone it is only suspicious.
rule download_and_execute
{
    meta:
        title = "Runs code that it downloaded"
        severity = "medium"
        tactic = "execution"
        attack = "T1105 T1059"
        target = "behaviour"
        example = "exec /opt/tool\tresult=ok\trole=other\torigin=downloaded\tby=/tmp/a"
        near_miss = "exec /opt/tool\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
    strings:
        $seen = /\n(exec|script|map_exec) [^\t]*\t[^\n]*origin=downloaded/
    condition:
        $seen
}

rule download_and_execute_hidden
{
    meta:
        title = "Runs a download from a hidden place"
        severity = "high"
        tactic = "execution"
        attack = "T1105 T1564.001"
        target = "behaviour"
        example = "exec /tmp/.x\tresult=ok\trole=other\torigin=downloaded\tby=/tmp/a"
        near_miss = "exec /root/.local/bin/tool\tresult=ok\trole=other\torigin=downloaded\tby=/tmp/a"
    strings:
        $folder = /\n(exec|script) (\/dev\/shm\/|\/var\/tmp\/|\/memfd:|\/tmp\/([^\t]*\/)?\.)[^\t]*\t[^\n]*origin=downloaded/
        $name = /\n(exec|script) [^\t]*\/\.[^\/\t]+\t[^\n]*origin=downloaded/
    condition:
        any of them
}

rule runs_dropped_file
{
    meta:
        title = "Runs a file that it wrote"
        severity = "info"
        tactic = "execution"
        attack = "T1204.002"
        target = "behaviour"
        example = "exec /tmp/x\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
        near_miss = "exec /usr/bin/ls\tresult=ok\trole=other\torigin=system\tby=/tmp/a"
    strings:
        $seen = /\n(exec|script) [^\t]*\t[^\n]*origin=dropped/
    condition:
        $seen
}

rule starts_shell
{
    meta:
        title = "Starts a shell"
        severity = "info"
        tactic = "execution"
        attack = "T1059.004"
        target = "behaviour"
        example = "exec /usr/bin/dash\tresult=ok\trole=other\tparent=/usr/bin/perl\tby=/tmp/a"
        near_miss = "exec /usr/bin/dash\tresult=ok\trole=other\tparent=none\tby=/tmp/a"
    strings:
        $seen = /\nexec \/usr\/bin\/(bash|dash|sh)\t[^\n]*\tparent=\//
    condition:
        $seen
}

rule starts_python
{
    meta:
        title = "Starts Python"
        severity = "info"
        tactic = "execution"
        attack = "T1059.006"
        target = "behaviour"
        example = "exec /usr/bin/python3.11\tresult=ok\trole=other\tparent=/usr/bin/dash\tby=/tmp/a"
        near_miss = "exec /usr/bin/python3.11\tresult=ok\trole=other\tparent=none\tby=/tmp/a"
    strings:
        $seen = /\nexec \/usr\/bin\/python[0-9.]*\t[^\n]*\tparent=\//
    condition:
        $seen
}

rule starts_service
{
    meta:
        title = "Starts a service"
        severity = "info"
        tactic = "execution"
        attack = "T1569.003"
        target = "behaviour"
        example = "command systemctl start app\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "command systemctl status app\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $systemctl = /\ncommand ([^ \t]*\/)?(busybox )?systemctl [^\t]*(start |--now)/
        $transient = /\nexec \/usr\/s?bin\/systemd-run\t/
    condition:
        any of them
}

rule container_command
{
    meta:
        title = "Talks to a container engine"
        severity = "info"
        tactic = "execution"
        attack = "T1609 T1610 T1613"
        target = "behaviour"
        example = "connect unix:/run/docker.sock\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "connect unix:/run/dbus/system_bus_socket\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $socket = /\nconnect unix:[^\t]*(docker|containerd|crio|podman)\.sock/
        $tool = /\nexec [^\t]*\/(docker|kubectl|crictl|podman)\t/
    condition:
        any of them
}

rule remote_service_tool
{
    meta:
        title = "Looks for a tool that runs services elsewhere"
        severity = "info"
        tactic = "execution"
        attack = "T1569.002 T1021.002"
        target = "behaviour"
        example = "find /usr/bin/psexec.py\tresult=ENOENT"
        near_miss = "read /usr/share/doc/psexec.py\tresult=ok"
    strings:
        $tool = /\n(exec|find) [^\t]*\/(psexec\.py|smbexec\.py|winexe)\t/
    condition:
        $tool
}

rule loads_own_library
{
    meta:
        title = "Loads a library that it brought"
        severity = "info"
        tactic = "execution"
        attack = "T1129"
        target = "behaviour"
        example = "map_exec /tmp/a.so\tresult=ok\trole=other\torigin=dropped\tby=/tmp/a"
        near_miss = "map_exec /usr/lib/a.so\tresult=ok\trole=other\torigin=system\tby=/tmp/a"
    strings:
        $seen = /\nmap_exec \/[^\t]*\.so[.0-9]*\t[^\n]*origin=(dropped|downloaded)/
    condition:
        $seen
}

rule starts_lua
{
    meta:
        title = "Starts Lua"
        severity = "info"
        tactic = "execution"
        attack = "T1059.011"
        target = "behaviour"
        example = "exec /usr/bin/lua5.4\tresult=ok\trole=other\tparent=/usr/bin/dash\tby=/tmp/a"
        near_miss = "exec /usr/bin/luac\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n(exec \/usr\/bin\/lua(jit|[0-9.]*)\t[^\n]*(\tparent=\/|result=ENOENT)|(exec|find) \/usr\/bin\/lua(jit)?\tresult=ENOENT)/
    condition:
        $seen
}

rule injects_input
{
    meta:
        title = "Types or clicks in the user's place"
        severity = "info"
        tactic = "execution"
        attack = "T1674"
        target = "behaviour"
        example = "open /dev/uinput\tresult=ok\trole=other\tby=/tmp/a"
        near_miss = "open /dev/input\tresult=ok\trole=other\tby=/tmp/a"
    strings:
        $seen = /\n((open|read|write) \/dev\/uinput\t|(exec|find) [^\t]*\/(xdotool|ydotool)\t)/
    condition:
        $seen
}
