rule:
  meta:
    name: look up host names
    namespace: communication/dns
    authors:
      - Blastcell
    description: It asks the resolver.
    scopes:
      static: file
      dynamic: unsupported
  features:
    - or:
      - import: getaddrinfo
      - import: gethostbyname
      - import: res_query
      - import: ws2_32.getaddrinfo
      - import: ws2_32.gethostbyname
