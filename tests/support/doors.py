"""What doors are wired to, each as a process on loopback that can be stopped or frozen."""

import getpass
import json
import queue
import shutil
import signal
import socket
import subprocess
import sys
import uuid
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from standardwebhooks import Webhook

from tests.support.relay import PASSWORD, USER
from tests.support.servers import free_port, missing
from tests.support.stack import eventually
from veilface_tools.embedded import certificates

LOGIN = {"username": USER, "password": PASSWORD}


def new_name(kind="door"):
    return f"{kind}-{uuid.uuid4().hex[:8]}"


class _Process:
    def __init__(self, host, port, command, output):
        self._address, self._command, self._output = (host, port), command, output

    def __enter__(self):
        with self._output.open("a") as output:
            self._process = subprocess.Popen(self._command, stdout=output, stderr=subprocess.DEVNULL)
        eventually(self._answers)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    @contextmanager
    def stopped(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    @contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _answers(self):
        assert self._process.poll() is None
        with suppress(OSError), socket.create_connection(self._address):
            return True


class Relay(_Process):
    """It takes requests one at a time, so once it has answered one it has acted on every earlier one."""

    def __init__(self, folder, host="127.0.0.1"):
        self.port, program = free_port(), Path(__file__).with_name("relay.py")
        self.url = f"http://{host}:{self.port}"
        command = [sys.executable, "-I", "-S", program, host, str(self.port)]
        super().__init__(host, self.port, command, folder / f"relay-{self.port}")

    def action(self, name, **fields):
        return {"type": "http", "url": f"{self.url}/{name}", **fields}

    def requests(self, name=""):
        """Those whose path holds this name."""
        noted = [SimpleNamespace(**json.loads(line)) for line in self._output.read_text().split("\n")[:-1]]
        return [request for request in noted if name in request.path]

    def orders(self, name):
        return [request.headers["webhook-id"] for request in self.requests(name)]

    def verified(self, name, secret):
        return [Webhook(secret).verify(request.body, request.headers) for request in self.requests(name)]


class Broker(_Process):
    """Mosquitto: open at `url`, and with a password at `locked_url` and, over TLS, at `tls_url`.

    It is set to queue even messages of QoS 0 for a subscriber that is away.
    """

    def __init__(self, folder):
        program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin") or missing("Mosquitto")
        self.port, locked, tls = free_port(), free_port(), free_port()
        self.url, self.locked_url = f"mqtt://127.0.0.1:{self.port}", f"mqtt://127.0.0.1:{locked}"
        self.tls_url, self.authority = f"mqtts://localhost:{tls}", folder / "authority.pem"
        signer, key, moment = (
            certificates.new_key(folder / "a"),
            certificates.new_key(folder / "key"),
            datetime.now(UTC),
        )
        self.authority.write_bytes(certificates.issue(certificates.AUTHORITY, signer, signer, moment))
        (folder / "certificate").write_bytes(certificates.issue("localhost", key, signer, moment))
        subprocess.run([shutil.which("mosquitto_passwd"), "-b", "-c", folder / "users", USER, PASSWORD], check=True)
        settings = [
            *(f"user {getpass.getuser()}", "per_listener_settings true", "queue_qos0_messages true"),
            *("set_tcp_nodelay true", f"listener {locked} 127.0.0.1", f"password_file {folder}/users"),
            *(f"listener {tls} 127.0.0.1", f"password_file {folder}/users"),
            *(f"certfile {folder}/certificate", f"keyfile {folder}/key"),
            *(f"listener {self.port} 127.0.0.1", "allow_anonymous true"),
        ]
        (folder / "mosquitto.conf").write_text("\n".join(settings) + "\n")
        super().__init__("127.0.0.1", self.port, [program, "-c", folder / "mosquitto.conf"], folder / "broker")

    def action(self, topic, **fields):
        return {"type": "mqtt", "topic": topic, "url": self.url, **fields}

    @contextmanager
    def subscribed(self, topic, session=""):
        """Gives a function that returns every message since its last call. A `session` outlives its connection."""
        client, inbox = Client(CallbackAPIVersion.VERSION2, session, protocol=MQTTv5), queue.Queue()
        client.on_message = lambda _client, _data, message: inbox.put(message)
        client.on_subscribe = lambda *_: inbox.put(None)
        lasting = Properties(PacketTypes.CONNECT)
        lasting.SessionExpiryInterval = 3600 if session else 0
        client.connect("127.0.0.1", self.port, clean_start=False if session else True, properties=lasting)  # noqa: SIM211
        client.loop_start()

        def heard():
            """A broker answers in order, so its reply to this comes after them all."""
            client.subscribe("nothing")
            return list(iter(lambda: inbox.get(timeout=30), None))

        try:
            client.subscribe(topic, qos=1)
            early = list(iter(lambda: inbox.get(timeout=30), None))
            yield lambda: [early.pop(0) for _ in list(early)] + heard()
        finally:
            client.disconnect()
            client.loop_stop()

    def retained(self, name):
        with self.subscribed("#") as heard:
            return {message.topic: json.loads(message.payload) for message in heard() if name in message.topic}


def decisions_in(messages):
    return [json.loads(message.payload)["data"]["decision"] for message in messages]
