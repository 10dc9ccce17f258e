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

        def carry_out(number: int, action: api.Action) -> str | None:
            if action.type == "http":
                return self._request(action, wiring.secret, order_id, body, deadline)
            # Announced again each time, for a broker that has lost what it retained.
            messages = [mqtt.Message(action.topic, action.payload or body), *_announcement(door, number, action)]
            return self._publish(action, messages, deadline)

        # On threads of their own, since no time-out holds for looking a name up.
        pool = ThreadPoolExecutor(len(wiring.actions))
        sent = [pool.submit(carry_out, number, action) for number, action in enumerate(wiring.actions, 1)]
        pool.shutdown(wait=False)
        wait(sent, SECONDS + 0.5)
        errors = enumerate((each.result() if each.done() else _SILENT for each in sent), 1)
        return [f"Action {number}: {error}" for number, error in errors if error]

    def announce(self, door: Door, wiring: Wiring) -> list[str]:
        """To Home Assistant. Gives what went wrong."""
        errors = (
            self._publish(action, _announcement(door, number, action), time.monotonic() + SECONDS)
            for number, action in _announced(wiring.actions)
        )
        return [f"Home Assistant was not told of the door. {error}" for error in errors if error]

    def withdraw(self, door: Door, wiring: Wiring, successors: Sequence[api.Action] = ()) -> list[str]:
        """Not a trigger that a successor will overwrite, or Home Assistant would drop the device in between."""
        staying = {(number, action.url) for number, action in _announced(successors)}
        errors = (
            self._publish(action, [mqtt.Message(_topic(door, number), "", retain=True)], time.monotonic() + SECONDS)
            for number, action in _announced(wiring.actions)
            if (number, action.url) not in staying
        )
        return [f"Home Assistant still has an old action of the door. {error}" for error in errors if error]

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
            *others, last = self.addresses.resolve((broker := self._broker(action)).url)
            for host in [*others, last]:
                try:
                    mqtt.publish(broker, host, self._webhooks.trust, messages, deadline, SECONDS)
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

    def _broker(self, action: api.MqttAction) -> mqtt.Broker:
        if not (address := action.url or self.site_broker):
            raise Problem(
                "invalid_request", "This site has no broker. Set VEILFACE_MQTT_URL, or give the action a `url`."
            )
        url = httpx.URL(address)
        user = action if action.username else url
        return mqtt.Broker(url, user.username, user.password)


def _announced(actions: Sequence[api.Action]) -> list[tuple[int, api.MqttAction]]:
    return [(number, each) for number, each in enumerate(actions, 1) if each.type == "mqtt" and each.discovery]


def _announcement(door: Door, number: int, action: api.MqttAction) -> list[mqtt.Message]:
    """A device trigger. It is the description that is retained, and never an order."""
    trigger = {"automation_type": "trigger", "topic": action.topic, "type": "open", "subtype": f"action_{number}"}
    # Or it would fire on any message, such as that of another door on the same topic.
    if action.payload:
        trigger["payload"] = action.payload
    else:
        trigger |= {"payload": door.id, "value_template": "{{ value_json.data.door }}"}
    device = {"identifiers": [_node(door)], "name": door.label or door.id, "manufacturer": "Veilface", "model": "Door"}
    content = json.dumps(trigger | {"device": device})
    return [mqtt.Message(_topic(door, number), content, retain=True)] if action.discovery else []


def _topic(door: Door, number: int) -> str:
    return f"homeassistant/device_automation/{_node(door)}/open_{number}/config"


def _node(door: Door) -> str:
    """A discovery topic takes no full stop."""
    return f"veilface_{door.id.replace('_', '__').replace('.', '_-')}"
