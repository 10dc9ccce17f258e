"""Orders to open a door. Each is sent once and at once, or not at all: a late one would open for whoever came next."""

import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property, partial

import httpx

from veilface import api
from veilface.errors import Explained, Problem
from veilface.runtime.ids import now
from veilface_auth.model.door import Door, Wiring
from veilface_auth.outbound import mqtt
from veilface_auth.outbound.addresses import BROKERS, Addresses
from veilface_auth.outbound.webhooks import Webhooks

SECONDS = 3
_SILENT = f"No answer within {SECONDS} s."


class Orders:
    def __init__(self, addresses: Addresses, site_broker: str | None = None) -> None:
        """`site_broker` is a URL, which may have a user and a password."""
        self.addresses, self.site_broker = addresses, site_broker
        try:
            if site_broker:
                addresses.check(str(httpx.URL(site_broker).copy_with(userinfo=b"")), BROKERS)
        except (Problem, httpx.InvalidURL) as error:
            cause = error.detail if isinstance(error, Problem) else "It is no URL."
            raise Explained(f"VEILFACE_MQTT_URL cannot be used. {cause}") from None

    def check(self, action: api.Action) -> None:
        if action.type == "http":
            self.addresses.check(action.url)
        elif action.url:
            self.addresses.check(action.url, BROKERS)
        else:
            self._broker(action)

    def send(self, door: Door, wiring: Wiring, order_id: str) -> list[str]:
        """Gives what went wrong, if anything did. No order says who came."""
        order = {"type": "door.open", "timestamp": now().isoformat()}
        body = json.dumps(order | {"data": {"door": door.id, "engine": door.engine_id, "decision": order_id}})
        deadline = time.monotonic() + SECONDS

        def carry_out(action: api.Action) -> str | None:
            if action.type == "http":
                return self._request(action, wiring.secret, order_id, body, deadline)
            # Announced again each time, for a broker that has lost what it retained.
            messages = [mqtt.Message(action.topic, action.payload or body), *_announcement(door, wiring, action)]
            return self._publish(action, messages, deadline)

        # On threads of their own, since no time-out holds for looking a name up.
        pool = ThreadPoolExecutor(len(wiring.actions))
        sent = [pool.submit(carry_out, action) for action in wiring.actions]
        pool.shutdown(wait=False)
        wait(sent, SECONDS + 0.5)
        errors = enumerate((each.result() if each.done() else _SILENT for each in sent), 1)
        return [f"Action {number}: {error}" for number, error in errors if error]

    def announce(self, door: Door, wiring: Wiring, *, is_gone: bool = False) -> list[str]:
        """To Home Assistant. Gives what went wrong."""
        errors = []
        for action in wiring.actions:
            if action.type == "mqtt" and (messages := _announcement(door, wiring, action, is_gone=is_gone)):
                errors.append(self._publish(action, messages, time.monotonic() + SECONDS))
        return [f"Home Assistant was not told of the door. {error}" for error in errors if error]

    @cached_property
    def _webhooks(self) -> Webhooks:
        """Made once, since it takes tens of milliseconds to load the authorities."""
        return Webhooks(self.addresses, SECONDS)

    def _request(self, action: api.HttpAction, secret: str, order_id: str, body: str, deadline: float) -> str | None:
        kind = httpx.DigestAuth if action.auth == "digest" else httpx.BasicAuth
        auth = kind(action.username, action.password or "") if action.username else None
        send = partial(self._webhooks.post, action.url, secret, order_id, method=action.method, auth=auth)
        return send(body if action.method == "POST" else "", deadline=deadline).error

    def _publish(self, action: api.MqttAction, messages: Sequence[mqtt.Message], deadline: float) -> str | None:
        try:
            *others, last = self.addresses.resolve(url := self._broker(action))
            for host in [*others, last]:
                try:
                    mqtt.publish(url, host, self._webhooks.trust, messages, deadline, SECONDS)
                    break
                except ConnectionRefusedError:
                    if host == last:
                        raise
        except (Problem, mqtt.Refused) as refusal:
            return str(refusal)
        except TimeoutError:
            return _SILENT
        except (OSError, UnicodeError) as error:
            return f"No answer: {type(error).__name__}."
        return None

    def _broker(self, action: api.MqttAction) -> httpx.URL:
        if not (address := action.url or self.site_broker):
            raise Problem(
                "invalid_request", "This site has no broker. Set VEILFACE_MQTT_URL, or give the action a `url`."
            )
        url = httpx.URL(address)
        return url.copy_with(username=action.username, password=action.password) if action.username else url


def _announcement(door: Door, wiring: Wiring, action: api.MqttAction, *, is_gone: bool = False) -> list[mqtt.Message]:
    """A device trigger, which fires on any message. It is the description that is retained, and never an order."""
    # A discovery topic takes no full stop.
    node, number = f"veilface_{door.id.replace('_', '__').replace('.', '_-')}", wiring.actions.index(action) + 1
    trigger = {"automation_type": "trigger", "topic": action.topic, "type": "open", "subtype": f"action_{number}"}
    device = {"identifiers": [node], "name": door.label or door.id, "manufacturer": "Veilface", "model": "Door"}
    content = "" if is_gone else json.dumps(trigger | {"device": device})
    topic = f"homeassistant/device_automation/{node}/open_{number}/config"
    return [mqtt.Message(topic, content, retain=True)] if action.discovery else []
