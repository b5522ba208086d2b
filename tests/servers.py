"""A real S3 server on this machine."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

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
