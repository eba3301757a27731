"""Prints each warning that comes as a SOAP call, with the standard library: subscribe_soap.py [PORT]

First: soapbox subscriber add tsunami coast --url http://127.0.0.1:9000/warn
"""

import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from xml.etree import ElementTree


class Coast(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        envelope = ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
        print(f"bulletin {envelope.findtext('.//{*}bulletin')} for {envelope.findtext('.//{*}coast')}", flush=True)
        self.send_response(HTTPStatus.ACCEPTED)  # This acknowledges.
        self.end_headers()


def main(port: str = "9000") -> None:
    HTTPServer(("127.0.0.1", int(port)), Coast).serve_forever()


main(*sys.argv[1:])
