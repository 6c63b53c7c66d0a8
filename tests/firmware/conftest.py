import ctypes

import pytest

from edgefs.firmware.host import ENGINE
from tests.firmware.toolchain import SANITIZED, build, build_emulated


@pytest.fixture(scope="session")
def host(need, tmp_path_factory):
    """The command of the engine, built with sanitizers."""
    return [build(need("gcc"), tmp_path_factory.mktemp("host") / "engine", *SANITIZED, ENGINE)]


@pytest.fixture(scope="session")
def arm(need):
    need("arm-none-eabi-gcc")
    need("qemu-system-arm")


@pytest.fixture(scope="session")
def emulated(arm, tmp_path_factory):
    """The command of the engine on a Cortex-M4."""
    return build_emulated(tmp_path_factory.mktemp("m4") / "engine.elf", ENGINE)


@pytest.fixture(scope="session")
def runtime(need, tmp_path_factory):
    """The runtime as a library, for calls from Python."""
    library = ctypes.CDLL(build(need("gcc"), tmp_path_factory.mktemp("library") / "edgefs.so", "-shared", "-fPIC"))
    library.edgefs_class_name.restype = library.edgefs_channel_name.restype = ctypes.c_char_p
    library.edgefs_word_value.restype = ctypes.c_double
    library.edgefs_channel_period_us.restype = ctypes.c_float
    return library
