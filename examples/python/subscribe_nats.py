"""Prints each warning, with the stock NATS client: subscribe_nats.py [NATS_URL]

First: soapbox subscriber add tsunami radio --format json
"""

import asyncio
import json
import sys

import nats


async def main(url: str = "nats://127.0.0.1:4222") -> None:
    client = await nats.connect(url)
    # In a queue group, so that each message goes to only one of several copies of this program.
    subscription = await client.subscribe("soapbox.v1.push.radio.tsunami", queue="radio")
    async for message in subscription.messages:
        warning = json.loads(message.data)
        print(f"bulletin {warning['bulletin']} for {warning['coast']}", flush=True)
        await client.publish(message.reply)  # An empty reply acknowledges.


asyncio.run(main(*sys.argv[1:]))
