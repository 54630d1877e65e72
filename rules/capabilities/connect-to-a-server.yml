rule:
  meta:
    name: connect to a server
    namespace: communication/socket
    authors:
      - Blastcell
    description: It opens connections of its own.
    scopes:
      static: file
      dynamic: unsupported
  features:
    - or:
      - import: connect
      - import: ws2_32.connect
      - import: ws2_32.WSAConnect
      - export: __libc_connect
      - substring: net.(*Dialer).DialContext
