"""Publishes a warning with zeep, which needs only the topic's WSDL: publish_soap.py [NODE_URL]"""

import sys

import zeep


def main(node: str = "http://127.0.0.1:8080") -> None:
    with zeep.Client(f"{node}/soap/tsunami?wsdl") as client:
        client.transport.session.auth = ("buoy", "")
        client.service.Warn(bulletin=45, coast="Andaman", magnitude="8.1")
    print("stored")


main(*sys.argv[1:])
