rule:
  meta:
    name: name places that start programs
    namespace: persistence
    authors:
      - Blastcell
    description: It knows where jobs and services are set up.
    scopes:
      static: file
      dynamic: unsupported
  features:
    - or:
      - string: /\/etc\/(cron|rc\.local|init\.d\/|systemd\/system\/|ld\.so\.preload)/
      - string: /CurrentVersion\\Run/i
