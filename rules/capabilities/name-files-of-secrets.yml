rule:
  meta:
    name: name files of secrets
    namespace: collection
    authors:
      - Blastcell
    description: It knows where keys and passwords are kept.
    scopes:
      static: file
      dynamic: unsupported
  features:
    - or:
      - string: /\.ssh\/id_|\.aws\/credentials|\/etc\/shadow|wallet\.dat|Login Data/
