rule:
  meta:
    name: listen for connections
    namespace: communication/socket
    authors:
      - Blastcell
    description: It can be a server.
    scopes:
      static: file
      dynamic: unsupported
  features:
    - or:
      - import: listen
      - import: accept
      - import: ws2_32.listen
      - substring: net.(*TCPListener).Accept
