"""As much of an RTSP camera as FFmpeg's client needs, on loopback. It hangs up after each showing of its frames."""

import re
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress

import av

# Its title is not UTF-8.
SDP = b"v=0\r\ns=T\xfcr\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"


@contextmanager
def rtsp_camera(picture, frames, tls=None, moved_to=None):
    """`tls` is a server's context."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.options = *picture.size, "yuv420p", {"tune": "zerolatency"}
    packets = [bytes(p) for _ in range(frames) for p in encoder.encode(av.VideoFrame.from_image(picture))]
    showings = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                self.answer()

        def answer(self):
            while request := b"".join(iter(lambda: self.rfile.readline().strip(b"\r\n"), b"")):
                body = SDP * request.startswith(b"DESCRIBE")
                head = b"RTSP/1.0 200 OK\r\nCSeq: %b\r\nSession: 1\r\nContent-Length: %d\r\n"
                head %= re.search(rb"CSeq: (\d+)", request)[1], len(body)
                if moved_to:
                    head = head.replace(b"200 OK", b"302 Moved\r\nLocation: " + moved_to.encode())
                self.wfile.write(head + b"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n" + body)
                if request.startswith(b"PLAY"):
                    self.play()
                    return

        def play(self):
            showings.append(number := 0)
            for index, packet in enumerate(packets):
                for unit in re.split(b"\0?\0\0\1", packet)[1:]:
                    rtp = struct.pack(">BBHII", 0x80, 96, number := number + 1, index * 3600, 1) + unit
                    self.wfile.write(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)
                time.sleep(0.04)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"{'rtsps' if tls else 'rtsp'}://door:hunter2@127.0.0.1:{server.server_address[1]}/live", showings
        server.shutdown()
