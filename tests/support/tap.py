"""A relay that records, in the clear, everything that passes between two services."""

import asyncio
import threading
from contextlib import contextmanager, suppress


class Tap:
    def __init__(self):
        self.address = None
        self.streams = []

    @property
    def recorded(self):
        return b"".join(self.streams)


@contextmanager
def tapped(address, server=None, name=None, caller=None, protocol="h2"):
    """Holds `server`'s certificate towards the caller, and `caller`'s towards the server. With neither, no TLS."""
    host, port = address.split(":")
    inward, outward = (server.server_context(), caller.client_context()) if server else (None, None)
    for context in filter(None, (inward, outward)):
        context.set_alpn_protocols([protocol])
    tap, loop = Tap(), asyncio.new_event_loop()

    async def copy(reader, writer):
        tap.streams.append(record := bytearray())
        with suppress(OSError):
            while chunk := await reader.read(1 << 16):
                record += chunk
                writer.write(chunk)
                await writer.drain()
        writer.close()

    async def relay(reader, writer):
        try:
            far_reader, far_writer = await asyncio.open_connection(host, port, ssl=outward, server_hostname=name)
        except OSError:
            writer.close()
        else:
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    listener = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0, ssl=inward))
    tap.address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield tap
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        listener.close()
