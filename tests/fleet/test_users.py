"""The installed service and its operator, as two users who share a group and a state folder."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from edgefs import settings
from tests.fleet import making
from tests.fleet.device import Device, running
from tests.support import stop, wait_for

SERVICE, OPERATOR, GROUP = 61001, 61002, 61000

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")]


def start(user, state, *arguments):
    environment = os.environ | {"EDGEFS_STATE": str(state), "EDGEFS_CONFIG": os.devnull}
    who = {"user": user, "group": user, "extra_groups": [GROUP], "umask": 0o077}
    command = [sys.executable, "-m", "edgefs", *map(str, arguments)]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **who
    )


def operate(state, *arguments):
    with start(OPERATOR, state, *arguments) as process:
        return process.communicate()[0], process.returncode


@pytest.fixture
def shared():
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        state = Path(name) / "state"
        state.mkdir()
        os.chown(state, SERVICE, GROUP)
        state.chmod(0o2770)
        try:
            usable = operate(state, "--version")[1] == 0
        except PermissionError:
            usable = False
        if not usable:
            pytest.skip("other users cannot run this Python")
        yield state


def test_an_operator_pushes_and_the_service_signs(broker, shared):
    first, second = (making.save(shared.parent, making.onnx_model(seed)) for seed in range(2))
    out, status = operate(shared, "key")
    assert status == 1 and "Start the daemon" in out
    out, status = operate(shared, "push", first, "--device", "a")
    assert status == 0 and "waiting" in out and "No daemon" in out
    with start(SERVICE, shared, "daemon") as daemon:
        try:
            wait_for((shared / "keys/gateway.pub").exists)
            key, _ = operate(shared, "key")
            with running(Device(settings.load(), "a", key)) as (device,):
                wait_for(lambda: device.model == first.name)
                assert operate(shared, "push", second, "--device", "a", "--wait", "60s")[1] == 0
                assert operate(shared, "rollback", "--wait", "60s")[1] == 0
                assert device.model == first.name
        finally:
            stop(daemon)
    private = (shared / "keys/gateway.key").stat()
    assert (private.st_uid, private.st_mode & 0o777) == (SERVICE, 0o600)
