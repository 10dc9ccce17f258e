"""One short connection to an MQTT broker. Nothing outlives it, so nothing can be sent late."""

import socket
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import httpx
from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from veilface_auth.outbound.addresses import SECURE, port_of


@dataclass(frozen=True, repr=False)
class Message:
    topic: str
    payload: str
    retain: bool = False


@dataclass(frozen=True, repr=False)
class Broker:
    url: httpx.URL
    # Not in the URL, where httpx would take a "%41" in them for an "A".
    username: str | None
    password: str | None


class Refused(Exception):
    """Its message is safe to show."""


def publish(
    broker: Broker, host: str, trust: ssl.SSLContext, messages: Sequence[Message], deadline: float, expiry_seconds: int
) -> None:
    """At most once, which brokers do not queue. `host` is the URL's address, which has been checked."""
    url, client = broker.url, Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5, reconnect_on_failure=False)
    client.connect_timeout = max(deadline - time.monotonic(), 0.01)
    answers: list[ReasonCode | None] = []
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
    client.on_unsubscribe = lambda *_: answers.append(None)
    if broker.username:
        client.username_pw_set(broker.username, broker.password or None)
    if url.scheme in SECURE:
        client.tls_set_context(trust)
        host = url.host  # The certificate vouches for the name, wherever it leads.
    client.connect(host, port_of(url), keepalive=expiry_seconds)
    link = client.socket()
    try:
        if isinstance(link, socket.socket):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, expiry_seconds * 1000)
        # A broker that is frozen takes connections and bytes, and would act on them when it woke.
        _wait(client, lambda: bool(answers), deadline)
        if answers[0] and answers[0].is_failure:
            raise Refused(f"The broker refused the connection: {answers[0].getName()}.")
        if time.monotonic() > deadline:
            raise TimeoutError
        brief = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        brief.MessageExpiryInterval = expiry_seconds
        for message in messages:
            client.publish(message.topic, message.payload, 0, message.retain, None if message.retain else brief)
        # Those get no reply, but a broker answers in order, so a reply to this shows that it has read them.
        client.unsubscribe(messages[0].topic)
        _wait(client, lambda: len(answers) > 1, deadline)
    finally:
        client.disconnect()
        if link:
            link.close()


def _wait(client: Client, is_done: Callable[[], bool], deadline: float) -> None:
    while (left := deadline - time.monotonic()) > 0:
        has_failed = client.loop(left)
        if is_done():
            return
        if has_failed:
            raise Refused("The broker closed the connection. It must speak MQTT 5.")
    raise TimeoutError
