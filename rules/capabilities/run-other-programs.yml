rule:
  meta:
    name: run other programs
    namespace: host-interaction/process
    authors:
      - Blastcell
    description: It starts a command or a program.
    scopes:
      static: file
      dynamic: unsupported
  features:
    - or:
      - import: system
      - import: popen
      - import: execve
      - import: execl
      - import: execv
      - import: execvp
      - import: posix_spawn
      - import: kernel32.CreateProcessA
      - import: kernel32.CreateProcessW
      - import: kernel32.WinExec
      - import: shell32.ShellExecuteA
      - import: shell32.ShellExecuteW
      - substring: os/exec.(*Cmd).Start
