"""Verifies each request with standardwebhooks, parses it with cloudevents, and prints it as a line of JSON.

Usage: webhook_receiver.py PORT SECRET
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from standardwebhooks.webhooks import Webhook, WebhookVerificationError


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = dict(self.headers.items())
        try:
            Webhook(sys.argv[2]).verify(body, headers)
        except WebhookVerificationError:
            self.send_error(401)
            return
        event = from_http_event(HTTPMessage(headers, body))
        print(json.dumps({**event.get_attributes(), "data": event.get_data()}, default=str), flush=True)
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
