"""Publishes a warning with the stock NATS client: publish_nats.py [NATS_URL]"""

import asyncio
import json
import sys
import uuid

import nats


async def main(url: str = "nats://127.0.0.1:4222") -> None:
    warning = {"bulletin": 44, "coast": "Sanriku", "magnitude": 7.4}
    # Sent again with the same id, it would be stored only once.
    headers = {"Nats-Msg-Id": str(uuid.uuid4())}
    async with await nats.connect(url) as client:
        subject = "soapbox.v1.api.buoy.broker.publish.tsunami"
        reply = await client.request(subject, json.dumps(warning).encode(), timeout=30, headers=headers)
    if refusal := (reply.headers or {}).get("Nats-Service-Error"):
        sys.exit(refusal)
    print("stored as number", json.loads(reply.data)["sequence"])


asyncio.run(main(*sys.argv[1:]))
