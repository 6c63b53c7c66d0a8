"""Real parts for tests and benchmarks: a broker on loopback, the command as a process, and the shared data."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
EDGEFS = [sys.executable, "-m", "edgefs"]


def find_program(name):
    """The path of a program or None. Debian puts servers in sbin, which is not on a user's PATH."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, timeout=60, what="the condition"):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} did not come within {timeout} s"
        time.sleep(0.02)
    return value


def stop(process):
    process.terminate()
    try:
        process.wait(15)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class Broker:
    """A broker process on a free loopback port: mosquitto if it is installed, else the embedded one.

    `settings` are lines of mosquitto.conf, placed after the listener.
    """

    def __init__(self, folder, settings="allow_anonymous true\nmax_queued_messages 1000000"):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.log = Path(folder) / f"broker-{self.port}.log"
        if mosquitto := find_program("mosquitto"):
            config = self.log.with_suffix(".conf")
            user = "user root\n" if os.geteuid() == 0 else ""
            config.write_text(f"{user}listener {self.port} 127.0.0.1\n{settings}\n")
            self.command = [mosquitto, "-c", config]
        else:
            self.command = [sys.executable, "-m", "edgefs.demo.broker", str(self.port)]

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        wait_for(self._listening, what="the broker")
        return self

    def _listening(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        stop(self.process)

    __enter__ = start

    def __exit__(self, *_):
        self.stop()
