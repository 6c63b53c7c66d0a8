"""An MQTT 3.1.1 broker on loopback, for the demo and for tests: `python -m edgefs.demo.broker PORT`."""

import asyncio
import logging
import sys
from contextlib import suppress
from typing import Any

from amqtt.broker import Broker


class _Broker(Broker):  # type: ignore[misc]
    async def _publish_retained_messages_for_subscription(self, subscription: tuple[str, int], session: Any) -> None:
        """amqtt 0.12 hands each new client the retained messages of every other client's subscriptions too."""
        if any(subscriber is session for subscriber, _ in self.subscriptions.get(subscription[0], ())):
            await super()._publish_retained_messages_for_subscription(subscription, session)


async def serve(port: int) -> None:
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    await _Broker(config).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    logging.basicConfig(level=logging.ERROR)
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(int(sys.argv[1])))
