rule:
  meta:
    name: reach into other processes
    namespace: host-interaction/process
    authors:
      - Blastcell
    description: It can read or write their memory.
    scopes:
      static: file
      dynamic: unsupported
  features:
    - or:
      - import: ptrace
      - import: process_vm_writev
      - import: process_vm_readv
      - import: kernel32.WriteProcessMemory
      - import: kernel32.CreateRemoteThread
