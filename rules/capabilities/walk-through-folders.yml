rule:
  meta:
    name: walk through folders
    namespace: host-interaction/file-system
    authors:
      - Blastcell
    description: It lists files.
    scopes:
      static: file
      dynamic: unsupported
  features:
    - or:
      - import: readdir
      - import: readdir64
      - import: nftw
      - import: fts_open
      - import: kernel32.FindFirstFileA
      - import: kernel32.FindFirstFileW
