"""The broker's settings as shipped, but with their files in a test folder and their ports on loopback."""

import json
import subprocess

import pytest

from edgefs.errors import EdgefsError
from edgefs.mqtt import Client
from edgefs.settings import Settings
from edgefs.settings.intake import MqttSettings
from tests.daemon.support import numbered, start_daemon, wait_for_values
from tests.support import ROOT, Broker, free_port, stop, wait_for

SHIPPED = ROOT / "deploy" / "mosquitto"


@pytest.fixture
def site(tmp_path, need):
    need("mosquitto")
    (tmp_path / "certs").mkdir()
    certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=gateway "
    certificate += "-addext subjectAltName=IP:127.0.0.1 -keyout certs/server.key -out certs/server.crt"
    subprocess.run([need("openssl"), *certificate.split()], cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "passwords").write_text("gateway:secret\npump-7:secret\npump-8:secret\n")
    subprocess.run([need("mosquitto_passwd"), "-U", tmp_path / "passwords"], check=True, capture_output=True)
    (tmp_path / "edgefs.acl").write_text((SHIPPED / "edgefs.acl").read_text())
    port = free_port()
    text = (SHIPPED / "edgefs.conf").read_text().replace("/etc/mosquitto", str(tmp_path))
    text = text.replace("listener 1883 127.0.0.1\n", "").replace("listener 8883\n", f"listener {port} 127.0.0.1\n")
    with Broker(tmp_path, f"persistence_location {tmp_path}/\n{text}") as broker:
        broker.tls_url, broker.certificate = f"mqtts://127.0.0.1:{port}", str(tmp_path / "certs" / "server.crt")
        yield broker


def connect(site, user, topics=(), password="secret"):
    login = MqttSettings(username=user, password=password, ca_file=site.certificate)
    return Client(Settings(broker=site.tls_url, mqtt=login), topics)


def publish(site, user, topics):
    """With mosquitto's own client, which carries on when a topic is denied."""
    for topic in topics:
        login = ["-h", "127.0.0.1", "-p", str(site.port), "-u", user, "-P", "secret"]
        subprocess.run(["mosquitto_pub", *login, "-q", "1", "-t", topic, "-m", "1"], check=True)


def topics_until(client, last):
    heard = []
    wait_for(lambda: heard.extend(message.topic for message in client.receive(0.1)) or last in heard, what=last)
    return heard


@pytest.mark.parametrize(("user", "password"), [(None, None), ("pump-7", "wrong")])
def test_nobody_connects_without_a_login(site, user, password):
    with pytest.raises(EdgefsError, match=r"(?i)password|authori"):
        connect(site, user, password=password)


def test_a_device_writes_only_its_own_reports_and_readings(site, need):
    need("mosquitto_pub")
    denied = ["edgefs/pump-8/out/report", "edgefs/pump-8/prediction", "edgefs/pump-7/in/offer", "sensors/pump-8/x"]
    allowed = ["edgefs/pump-7/out/report", "edgefs/pump-7/prediction", "sensors/pump-7/x"]
    with connect(site, "gateway", ["#"]) as gateway:
        publish(site, "pump-7", denied + allowed)
        assert topics_until(gateway, allowed[-1]) == allowed


def test_a_device_reads_only_its_own_models_and_readings(site, need):
    need("mosquitto_pub")
    with connect(site, "pump-7", ["#"]) as device:
        publish(site, "pump-8", ["sensors/pump-8/x", "edgefs/pump-8/prediction"])
        publish(site, "gateway", ["edgefs/pump-8/in/offer", "edgefs/pump-7/in/offer"])
        assert topics_until(device, "edgefs/pump-7/in/offer") == ["edgefs/pump-7/in/offer"]


def test_a_long_queue_outlasts_the_daemon_and_a_restart_of_the_broker(site, spawn, state):
    login = ("--broker", site.url.replace("//", "//gateway:secret@"))
    stop(start_daemon(spawn, *login))
    with connect(site, "pump-7") as device:
        for topic, message in numbered(range(3000), "sensors/pump-7/data"):
            device.publish(topic, json.dumps(message).encode())
        device.flush()
    site.stop()
    site.start()
    start_daemon(spawn, *login)
    assert wait_for_values(state, "sensors/pump-7/data/v", 3000) == list(range(3000))
