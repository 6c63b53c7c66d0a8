import pytest

from tests.support import Broker


@pytest.fixture(autouse=True)
def prompt_commits(monkeypatch):
    monkeypatch.setenv("EDGEFS_INGEST_COMMIT_EVERY", "50ms")


@pytest.fixture
def mosquitto(need, tmp_path, monkeypatch):
    """mosquitto(*lines) starts a broker with stock limits that keeps its sessions over a restart."""
    need("mosquitto")
    started = []

    def mosquitto(*lines):
        settings = ["allow_anonymous true", "persistence true", f"persistence_location {tmp_path}/", *lines]
        started.append(Broker(tmp_path, "\n".join(settings)).start())
        monkeypatch.setenv("EDGEFS_BROKER", started[-1].url)
        return started[-1]

    yield mosquitto
    for broker in started:
        broker.stop()
