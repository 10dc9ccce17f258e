"""One try at delivering a Standard Webhook."""

import asyncio
import base64
import os
import socket
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cached_property

import httpx
from standardwebhooks import Webhook

from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.outbound.addresses import Addresses

# An erasure may be waiting, so a receiver cannot put one off for longer at a time.
_LONGEST_WAIT_SECONDS = 3600


@dataclass(frozen=True)
class Reply:
    status: int | None
    error: str | None
    # The seconds that the receiver asked to be left alone.
    retry_after: float = 0


def new_secret() -> str:
    return f"whsec_{base64.b64encode(os.urandom(32)).decode()}"


class Webhooks:
    def __init__(self, addresses: Addresses, seconds: float) -> None:
        self._addresses = addresses
        self._seconds = seconds

    @cached_property
    def trust(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def post(
        self,
        url: str,
        secret: str,
        message_id: str,
        body: str,
        *,
        method: str = "POST",
        auth: httpx.Auth | None = None,
        deadline: float | None = None,
    ) -> Reply:
        """A `deadline`, on the monotonic clock, is for a message that had better be lost than be late."""
        moment = now()
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(moment.timestamp())),
            "webhook-signature": Webhook(secret).sign(message_id, moment, body),
        }
        try:
            request = httpx.Request(method, parsed := self._addresses.parse(url), content=body, headers=headers)
            sending = self._send(request, self._addresses.resolve(parsed), auth, knock=deadline is not None)
            reply = asyncio.run(asyncio.wait_for(sending, deadline - time.monotonic() if deadline else self._seconds))
        except Problem as problem:
            return Reply(None, problem.detail)
        except TimeoutError:
            return Reply(None, f"No answer within {self._seconds:g} s.")
        except (httpx.HTTPError, OSError, UnicodeError) as error:
            return Reply(None, f"No answer: {type(error).__name__}.")
        except (KeyError, ValueError, NotImplementedError):  # What httpx raises for a digest that it cannot answer.
            return Reply(401, "It asked for a kind of password that Veilface cannot give.")
        if 200 <= (status := reply.status_code) < 300:
            return Reply(status, None)
        fault = "Redirects are not followed." if 300 <= status < 400 else f"It answered {status}."
        return Reply(status, fault, min(max(_seconds(reply.headers.get("Retry-After", "")), 0), _LONGEST_WAIT_SECONDS))

    async def _send(
        self, request: httpx.Request, hosts: list[str], auth: httpx.Auth | None, *, knock: bool
    ) -> httpx.Response:
        """To an address that was checked, under the URL's own name. The reply's body is never read."""
        url, named = request.url.copy_with(host=hosts[0]), {"sni_hostname": request.url.raw_host.decode()}
        # Or the kernel would go on sending for minutes after we had given up.
        limits = [(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(self._seconds * 1000))]
        # To read the authorities takes longer than most requests.
        trust = self.trust if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        transport = httpx.AsyncHTTPTransport(verify=trust, socket_options=limits)
        async with httpx.AsyncClient(transport=transport, trust_env=False, timeout=None) as client:  # noqa: S113
            try:
                if knock:
                    # A receiver that is frozen takes a request, and acts on it when it wakes. Any answer shows that
                    # this one is awake, even to hang up.
                    host = {"Host": request.headers["Host"]}
                    with suppress(httpx.RemoteProtocolError, httpx.ReadError):
                        async with client.stream(
                            "OPTIONS", url.copy_with(raw_path=b"/"), headers=host, extensions=named
                        ):
                            pass
                sent = httpx.Request(request.method, url, content=request.content, headers=request.headers)
                sent.extensions.update(named)
                reply = await client.send(sent, auth=auth, stream=True)
            except httpx.ConnectError:
                if len(hosts) == 1:
                    raise
                return await self._send(request, hosts[1:], auth, knock=knock)
            await reply.aclose()
            return reply


def _seconds(retry_after: str) -> float:
    """It is a number of seconds or an HTTP date. Anything else asks for no wait."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - now()).total_seconds()
