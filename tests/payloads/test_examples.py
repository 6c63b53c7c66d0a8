import subprocess
import sys
from collections import Counter

import pytest

from edgefs.payloads.formats import FORMATS
from edgefs.settings import payloads
from tests.payloads.examples import EXAMPLES
from tests.payloads.support import Feed


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_format_is_read_without_set_up(name):
    messages, expected = EXAMPLES[name]
    feed = Feed("Europe/Berlin")
    assert Counter(reading for message in messages for reading in feed(*message)) == Counter(expected)


def test_formats_on_one_broker_do_not_disturb_each_other():
    feed = Feed("Europe/Berlin")
    for messages, expected in [*EXAMPLES.values()] * 2:
        assert Counter(reading for message in messages for reading in feed(*message)) == Counter(expected)


@pytest.mark.parametrize("name", [name for name in payloads.FORMATS if name != "discovery"])
def test_naming_the_format_in_the_settings_gives_the_same_readings(name):
    messages, expected = EXAMPLES[name]
    feed = Feed("Europe/Berlin", topics={"#": {"format": name}})
    assert Counter(reading for message in messages for reading in feed(*message)) == Counter(expected)


def test_settings_offer_exactly_the_formats_in_the_table():
    assert set(payloads.FORMATS) == {"generic", *FORMATS}


def test_counters_and_diagnostics_in_the_examples_are_marked():
    feed = Feed()
    for messages, _ in EXAMPLES.values():
        for message in messages:
            feed(*message)
    assert feed.roles() == {
        "floor2/desk/battery": "diagnostic",
        "floor2/desk/linkquality": "diagnostic",
        "pump1/ENERGY/Total": "counter",
        "shellyplus1pm-0a1b2c/switch:0/aenergy/total": "counter",
        "Acme-TH1/2/77/battery_ok": "diagnostic",
    }
    assert (feed.hints["boiler_flow"].unit, feed.hints["boiler_flow"].device) == ("L/min", "boiler")
    assert (feed.hints["fan9/ax"].unit, feed.hints["tank2:level"].unit) == ("m/s2", "m")


def test_libraries_for_binary_formats_load_only_when_needed():
    script = """if True:
        import sys
        from edgefs.payloads import Decoder
        from edgefs.settings.payloads import PayloadSettings
        assert Decoder(PayloadSettings()).decode("a", b'{"x": 1}', 0).rows
        print(*{"cbor2", "google.protobuf", "line_protocol_parser"} & set(sys.modules), end="")
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == ""
