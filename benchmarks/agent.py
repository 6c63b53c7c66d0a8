"""The agent's message rate and memory on hapt_imu, beside a paho client that does nothing.

A model is selected from hapt_imu and pushed to a real agent through mosquitto. Each subscriber in turn is paused
while its queue at the broker fills with a JSON message for each row, at QoS 1; the time runs from its release until
it has taken the last message (paho) or published the last prediction (agent). The publisher's speed therefore plays
no part, and the agent meets its worst case for memory. The second table replays at full speed to a running agent
through a mosquitto with stock settings, which drops what is queued past 1,000 messages, and compares the predictions
with `edgefs predict`.
"""

import csv
import gzip
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from benchmarks.harness import print_table
from edgefs.mqtt import Client
from edgefs.settings import Settings
from tests.support import DATA, EDGEFS, Broker, stop

HAPT = DATA / "sensor" / "hapt_imu.csv.gz"
SIZES = (22_000, 220_000)
PATIENT = os.environ | {"EDGEFS_MQTT_KEEPALIVE": "1h"}  # Or the broker hangs up on a paused agent.
IDLE_PAHO = """
import sys
import paho.mqtt.client as paho
left = int(sys.argv[2])
def on_message(*_):
    global left
    left -= 1
    if not left:
        print("done", flush=True)
client = paho.Client(paho.CallbackAPIVersion.VERSION2)
client.on_message, client.on_subscribe = on_message, lambda *_: print("ready", flush=True)
client.connect("127.0.0.1", int(sys.argv[1]), keepalive=3600)
client.subscribe("#", 1)
client.loop_forever()
"""


def edgefs(folder, broker, *arguments):
    command = [*EDGEFS, *map(str, arguments), "--state", folder / "state", "--broker", broker.url]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def cpu_s(process):
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def peak_mb(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def drain(process, fill, finish):
    """Wall and CPU seconds that a paused process takes for what `fill` has queued."""
    process.send_signal(signal.SIGSTOP)
    try:
        fill()
        wall, cpu = time.perf_counter(), cpu_s(process)
    finally:
        process.send_signal(signal.SIGCONT)
    finish()
    return time.perf_counter() - wall, cpu_s(process) - cpu


@contextmanager
def agent_with_model(folder, broker):
    (folder / "key").write_text(edgefs(folder, broker, "key"))
    options = ["--device", "pi", "--trust", folder / "key", "--state", folder / "state", "--broker", broker.url]
    agent = subprocess.Popen([*EDGEFS, "agent", *options], stderr=subprocess.DEVNULL, env=PATIENT)
    try:
        edgefs(folder, broker, "push", folder / "model", "--device", "pi", "--wait", "1m")
        with Client(Settings(broker=broker.url), ["edgefs/pi/prediction"]) as listener:
            yield agent, listener
    finally:
        stop(agent)


def listen(listener, until):
    """The predictions up to the one with this time, or until there are no more."""
    heard = []
    while not (heard and heard[-1][0] >= until) and (messages := listener.receive(30)):
        heard += [(answer["time"], answer["label"]) for answer in (json.loads(each.payload) for each in messages)]
    return heard


def measure(folder, size):
    recording = folder / "recording.csv"
    with gzip.open(HAPT, "rt") as lines:
        recording.write_text("".join(islice(lines, size + 1)))

    def fill():
        with recording.open() as lines, Client(Settings(broker=broker.url)) as client:
            for row in csv.DictReader(lines):
                numbers = {name: float(text) for name, text in row.items() if "/" in name}
                client.publish("site/imu", json.dumps({"ts": row["time"], **numbers}).encode())
            client.flush()

    with Broker(folder, "allow_anonymous true\nmax_queued_messages 0") as broker:
        printed = edgefs(folder, broker, "predict", folder / "model", "--input", recording)
        wanted = [tuple(line.split(",")[:2]) for line in printed.splitlines()[1:]]
        command = [sys.executable, "-c", IDLE_PAHO, str(broker.port), str(size)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as paho:
            paho.stdout.readline()
            paho_wall, paho_cpu = drain(paho, fill, paho.stdout.readline)
            paho.terminate()
        with agent_with_model(folder, broker) as (agent, listener):
            heard = []
            wall, cpu = drain(agent, fill, lambda: heard.extend(listen(listener, wanted[-1][0])))
            assert heard == wanted, "a rate means nothing if predictions are missing"
            backlog = (size, size / paho_wall, size / wall, paho_wall / wall, paho_cpu / cpu, peak_mb(agent))
    with Broker(folder, "allow_anonymous true") as broker, agent_with_model(folder, broker) as (agent, listener):
        edgefs(folder, broker, "replay", recording, "--topic", "site/imu", "--speed", "max")
        heard = listen(listener, wanted[-1][0])
        return backlog, (size, len(wanted), len(set(heard) & set(wanted)), peak_mb(agent))


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options = ["--label", "activity", "--group", "subject", "--frame", "2560ms", "--out", folder / "model"]
        subprocess.run([*EDGEFS, "select", "--input", HAPT, *options], check=True, capture_output=True)
        backlog, live = zip(*(measure(folder, size) for size in SIZES), strict=True)
    header = ("messages", "idle paho, msg/s", "agent, msg/s", "agent / paho", "by CPU time", "agent's peak MB")
    print_table("Draining a backlog", header, backlog)
    print_table("Replay through a stock mosquitto", ("messages", "frames", "same as predict", "agent's peak MB"), live)


if __name__ == "__main__":
    main()
