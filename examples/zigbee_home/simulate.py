"""Publishes three days of a simulated home as Zigbee2MQTT would, with `last_seen` turned on.

The cook presses the button once at the start of a meal and twice at its end.
"""

import json
import random
import sys
import time

from paho.mqtt.client import CallbackAPIVersion, Client

MINUTES = 3 * 24 * 60
rng = random.Random(0)


def devices(cooking, battery):
    """The kitchen's air and the hob's plug notice cooking; the other rooms do not."""
    radio = {"battery": battery, "linkquality": rng.randrange(60, 120)}
    for room, steam in {"kitchen": cooking, "bedroom": 0, "hall": 0}.items():
        air = {"temperature": rng.gauss(21 + steam, 0.5), "humidity": rng.gauss(45 + 12 * steam, 2)}
        yield f"{room}_air", {key: round(value, 1) for key, value in air.items()} | radio
    yield "hob_plug", {"power": rng.randrange(400, 1800) if cooking and rng.random() < 0.5 else 2, "state": "ON"}


def day_by_day():
    cooking, change = False, 0
    for minute in range(MINUTES):
        if minute == change:
            cooking = not cooking
            change += rng.randrange(40, 80) if cooking else rng.randrange(120, 240)
            yield minute, "button", {"action": "single" if cooking else "double"}
        if minute % 3 == 0:
            for name, state in devices(cooking, battery=100 - minute // 1000):
                yield minute, name, state
    yield MINUTES, "front_door", {"contact": True}


start_ms = int(time.time() - 60 * MINUTES) * 1000
client = Client(CallbackAPIVersion.VERSION2)
client.connect("127.0.0.1", int(sys.argv[1]))
client.loop_start()
sent = [
    client.publish(f"zigbee2mqtt/{name}", json.dumps(state | {"last_seen": start_ms + 60_000 * minute}), qos=1)
    for minute, name, state in day_by_day()
]
for message in sent:
    message.wait_for_publish()
print(f"Simulated {len(sent):,} messages.")
