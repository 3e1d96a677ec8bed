"""A web site on loopback that remembers all that it was asked."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def page(body, content_type="text/html", status=200, **headers):
    fields = {"Content-Type": content_type} | {
        name.replace("_", "-"): value for name, value in headers.items()
    }
    return status, fields, body if isinstance(body, bytes) else body.encode()


def redirect(location):
    return page("", status=302, Location=location)


class Site(ThreadingHTTPServer):
    def __init__(self, pages=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages = pages or {}
        self.requests = []
        self.connections = 0
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def verify_request(self, *_):
        self.connections += 1
        return True


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.server.requests.append((self.command, self.path, dict(self.headers)))
        status, headers, body = self.server.pages.get(self.path, page("No such page", status=404))
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = do_OPTIONS = do_HEAD = answer

    def log_message(self, *_):
        pass
