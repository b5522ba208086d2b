"""A real S3 server on this machine."""

import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

KEY, SECRET = "test-access-key", "test-secret-key"


@contextmanager
def s3_server(folder):
    """Gives the environment in which a client knows this server, and looks nowhere else."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    command = ["rclone", "serve", "s3", folder, "--addr", f"127.0.0.1:{address[1]}", "--auth-key", f"{KEY},{SECRET}"]
    with subprocess.Popen([*command, "--config", "/dev/null"], stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionError), socket.create_connection(address):
                    break
                time.sleep(0.02)
            assert server.poll() is None, "This rclone cannot serve S3. It takes version 1.65 or later."
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{address[1]}",
                "AWS_ACCESS_KEY_ID": KEY,
                "AWS_SECRET_ACCESS_KEY": SECRET,
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_CONFIG_FILE": "/dev/null",
                "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
            }
        finally:
            server.kill()


@contextmanager
def proxy(endpoint, meddle):
    """Gives the URL of a server that passes each request to `meddle(method, path, headers, body, forward)`.

    That returns a status, headers and a body, as `forward(body)` does from the server at `endpoint`.
    """

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            def forward(body):
                with closing(HTTPConnection(endpoint.removeprefix("http://"))) as connection:
                    connection.request(self.command, self.path, body, dict(self.headers))
                    return (reply := connection.getresponse()).status, dict(reply.headers), reply.read()

            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = meddle(self.command, self.path, self.headers, sent, forward)
            self.send_response_only(status)
            headers |= {"Connection": "close"} | ({} if self.command == "HEAD" else {"Content-Length": len(body)})
            for name in headers.keys() - {"Transfer-Encoding"}:
                self.send_header(name, headers[name])
            self.end_headers()
            self.wfile.write(body)

        protocol_version = "HTTP/1.1"
        do_GET = do_PUT = do_HEAD = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
