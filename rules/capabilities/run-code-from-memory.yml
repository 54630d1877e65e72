rule:
  meta:
    name: run code from memory
    namespace: load-code
    authors:
      - Blastcell
    description: It needs no file for what it runs.
    scopes:
      static: file
      dynamic: unsupported
  features:
    - or:
      - import: memfd_create
      - import: fexecve
