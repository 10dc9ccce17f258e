"""One try at delivering a Standard Webhook."""

import asyncio
import ssl
from dataclasses import dataclass

import httpx
from standardwebhooks import Webhook

from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface_auth.outbound.addresses import Addresses


@dataclass(frozen=True)
class Reply:
    status: int | None
    error: str | None


class Webhooks:
    def __init__(self, addresses: Addresses, seconds: float) -> None:
        self._addresses = addresses
        self._seconds = seconds
        self._trust = ssl.create_default_context()

    def post(self, url: str, secret: str, message_id: str, body: str) -> Reply:
        moment = now()
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(moment.timestamp())),
            "webhook-signature": Webhook(secret).sign(message_id, moment, body),
        }
        try:
            parsed = self._addresses.parse(url)
            sending = self._send(parsed, self._addresses.resolve(parsed), body, headers)
            status = asyncio.run(asyncio.wait_for(sending, self._seconds))
        except Problem as problem:
            return Reply(None, problem.detail)
        except TimeoutError:
            return Reply(None, f"No answer within {self._seconds:g} s.")
        except (httpx.HTTPError, OSError, UnicodeError) as error:
            return Reply(None, f"No answer: {type(error).__name__}.")
        if 200 <= status < 300:
            return Reply(status, None)
        return Reply(status, "Redirects are not followed." if 300 <= status < 400 else f"The vendor answered {status}.")

    async def _send(self, url: httpx.URL, hosts: list[str], body: str, headers: dict[str, str]) -> int:
        """To an address that was checked, under the URL's own name. The reply's body is never read."""
        headers, extensions = headers | {"Host": url.netloc.decode()}, {"sni_hostname": url.raw_host.decode()}
        async with httpx.AsyncClient(verify=self._trust, trust_env=False, timeout=None) as client:  # noqa: S113
            request = client.build_request(
                "POST", url.copy_with(host=hosts[0]), content=body, headers=headers, extensions=extensions
            )
            try:
                reply = await client.send(request, stream=True)
            except httpx.ConnectError:
                if len(hosts) == 1:
                    raise
                return await self._send(url, hosts[1:], body, headers)
            await reply.aclose()
            return reply.status_code
