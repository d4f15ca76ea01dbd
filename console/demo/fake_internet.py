"""Stand in for the whole internet during the demo, so that no request leaves this machine."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

from console.demo import shop


class Handler(BaseHTTPRequestHandler):
    """Answers for the host with the VAT rate. Any method but GET gets the status 501."""

    def do_GET(self) -> None:
        if urlsplit(self.path).hostname != shop.RATES_HOST:
            self.send_error(403, "The demo reaches no real host")
            return
        body = str(shop.RATE).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Print nothing, since the console has the terminal."""


class _Server(ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, request: object, client_address: object) -> None:
        """Print nothing if a client goes away."""


@contextmanager
def as_proxy() -> Iterator[str]:
    """Yield a URL for `all_proxy`. Writegate passes each allowed request on to such a proxy."""
    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
