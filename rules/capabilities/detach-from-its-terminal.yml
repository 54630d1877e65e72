rule:
  meta:
    name: detach from its terminal
    namespace: host-interaction/process
    authors:
      - Blastcell
    description: It goes on in the background.
    scopes:
      static: file
      dynamic: unsupported
  features:
    - or:
      - import: daemon
      - import: setsid
