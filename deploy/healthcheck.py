"""A container's health check. It imports next to nothing, since it runs every few seconds."""

import os
import socket
import sys

with socket.create_connection(("127.0.0.1", int(os.environ["VEILFACE_METRICS_PORT"])), timeout=4) as connection:
    connection.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
    sys.exit(connection.recv(12)[-3:] != b"200")
