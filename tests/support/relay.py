"""A stand-in for a relay, or for a webhook's receiver. It notes each request that it would act on.

Under /basic it wants a password as ESPHome does, and under /digest and /rpc as Shelly does. /status/N answers N.
"""

import base64
import hashlib
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import parse_http_list, parse_keqv_list

USER, PASSWORD = "admin", "open%41 sesame:@/é"
_DIGESTED = ("/digest", "/rpc")
_REALM, _NONCE = "relay", "60dc59c6"


def _digest(*parts):
    return hashlib.sha256(":".join(parts).encode()).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if not self._is_allowed():
            self.send_response(401)
            challenge = f'Digest qop="auth", realm="{_REALM}", nonce="{_NONCE}", algorithm=SHA-256'
            self.send_header("WWW-Authenticate", challenge if self.path.startswith(_DIGESTED) else "Basic")
        elif self.path.startswith("/status/"):
            self.send_response(int(self.path.split("/")[2]))
            self.send_header("Location", "/redirected")
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            print(json.dumps({"method": self.command, "path": self.path, "headers": headers, "body": body}), flush=True)
            self.send_response(200)
        self.end_headers()

    do_POST = do_GET  # noqa: N815

    def _is_allowed(self):
        kind, _, given = self.headers.get("Authorization", "").partition(" ")
        if self.path.startswith("/basic"):
            return kind == "Basic" and base64.b64decode(given).decode() == f"{USER}:{PASSWORD}"
        if self.path.startswith(_DIGESTED):
            fields = parse_keqv_list(parse_http_list(given)) if kind == "Digest" else {}
            counted = _NONCE, fields.get("nc", ""), fields.get("cnonce", ""), "auth"
            return fields.get("response") == _digest(
                _digest(USER, _REALM, PASSWORD), *counted, _digest(self.command, self.path)
            )
        return True


if __name__ == "__main__":
    HTTPServer((sys.argv[1], int(sys.argv[2])), _Handler).serve_forever()
