"""An upstream proxy on loopback that is also every site behind it. It connects to nothing."""

import http.server
import threading

from blastcell.network.internet.authority import Certificates, new_authority


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    origin = ""

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        host = self.path.rpartition(":")[0]
        self.request = self.server.certificates.context_for(host).wrap_socket(self.connection, server_side=True)
        self.origin = f"https://{host}"
        self.setup()

    def do_GET(self):
        url = self.origin + self.path
        self.server.requests.append((self.command, url, self.rfile.read(int(self.headers["Content-Length"] or 0))))
        status, headers, body = self.server.site.get(url, (404, {}, b""))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def finish(self):
        super().finish()
        self.request.close()

    def log_message(self, *_):
        pass


class Proxy(http.server.ThreadingHTTPServer):
    """`site` has the status, the headers and the body for each URL."""

    def __init__(self, site):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.site = site
        self.requests = []
        self.authority = new_authority()
        self.certificates = Certificates(self.authority)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def settings(self, name):
        """Names are not looked up, so no test asks a real resolver."""
        return (
            f'[sessions.allowlists.{name}]\nanalyses = true\nproxy = "{self.url}"\nproxy_checks_addresses = true\n'
            f'authority = """{self.authority.certificate}"""\n'
        )

    def __exit__(self, *failure):
        self.shutdown()
        super().__exit__(*failure)
