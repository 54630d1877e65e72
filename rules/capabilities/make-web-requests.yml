rule:
  meta:
    name: make web requests
    namespace: communication/http
    authors:
      - Blastcell
    description: Through a library, or by hand.
    scopes:
      static: file
      dynamic: unsupported
  features:
    - or:
      - import: curl_easy_perform
      - import: wininet.InternetOpenUrlA
      - import: wininet.HttpSendRequestA
      - import: wininet.HttpSendRequestW
      - import: winhttp.WinHttpSendRequest
      - import: urlmon.URLDownloadToFileA
      - import: urlmon.URLDownloadToFileW
      - string: /^(GET|POST) .{1,200} HTTP\/1\.[01]/
