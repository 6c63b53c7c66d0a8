import pytest

from edgefs.payloads import Hint
from tests.payloads.support import Feed, S

CONFIG = "homeassistant/sensor/boiler/flow/config"


def discovered(**config):
    feed = Feed()
    for _ in range(3):
        feed("b/data", {"flow": 1})
    assert feed(CONFIG, {"state_topic": "b/data", "unique_id": "named"} | config, retained=True) == []
    return feed


def test_another_statestream_base_is_learnt_from_its_timestamps():
    feed = Feed()
    feed("house/sensor/co2/last_changed", "2025-03-04T10:00:00+00:00", retained=True)
    assert feed.values("house/sensor/co2/state", "700") == {"sensor.co2": 700}
    assert feed.values("house/sensor/co2/mode", '"eco"') == {"sensor.co2/mode": "eco"}


@pytest.mark.parametrize(
    ("template", "payload"),
    [
        ("{{value_json.flow}}", {"flow": 2}),
        ("{{ value_json['a b'].c[0] | float(0) | round(1) }}", {"a b": {"c": [2]}}),
        ('{{ value_json["flow"] | is_defined }}', {"flow": 2}),
        ("{{ value }}", "2"),
    ],
)
def test_a_plain_look_up_names_its_field(template, payload):
    feed = discovered(value_template=template)
    for decoder in (feed, feed, feed.restarted()):
        assert decoder.values("b/data", payload) == {"named": 2}


@pytest.mark.parametrize(
    "template",
    ["{{ value_json.flow * 10 }}", "{{ value_json.flow | log }}", "{% if 1 %}{{ value_json.flow }}{% endif %}", 7],
)
def test_any_other_template_is_not_run_and_the_field_keeps_its_own_name(template):
    assert discovered(value_template=template).values("b/data", {"flow": 2}) == {"b/data/flow": 2}


def test_other_fields_are_kept_and_an_empty_config_withdraws_the_name():
    feed = discovered(val_tpl="{{ value_json.flow }}")
    assert feed.values("b/data", {"flow": 2, "x": 3}) == {"named": 2, "b/data/x": 3}
    feed(CONFIG, b"")
    assert feed.values("b/data", {"flow": 2, "x": 3}) == {"b/data/flow": 2, "b/data/x": 3}


def test_the_device_form_gives_names_and_hints():
    feed = Feed()
    components = {
        "e": {"val_tpl": "{{ value_json.e }}", "uniq_id": "energy", "stat_cla": "total_increasing", "exp_aft": 60},
        "q": {"val_tpl": "{{ value_json.q }}", "ent_cat": "diagnostic"},
    }
    feed("homeassistant/device/m/config", {"~": "m", "stat_t": "site/~", "dev": {"ids": "meter"}, "cmps": components})
    assert feed.values("site/m", {"e": 1, "q": 2}) == {"energy": 1, "m/q": 2}
    assert feed.hints == {"energy": Hint("counter", "meter", None, 60 * S), "m/q": Hint("diagnostic", "meter")}


@pytest.mark.parametrize(
    "config",
    [
        {"avty_t": "alive/b", "pl_not_avail": "0"},
        {"availability": [{"topic": "alive/b", "payload_not_available": "0"}]},
    ],
)
def test_the_declared_availability_topic_ends_the_entity(config):
    feed = discovered(val_tpl="{{ value_json.flow }}", **config)
    feed("b/data", {"flow": 2})
    assert feed("alive/b", "1") == []
    assert feed.values("alive/b", "0")["named"] is None


def test_a_device_in_a_format_of_its_own_keeps_its_names_and_gains_hints():
    feed = discovered(state_topic="zigbee2mqtt/desk", val_tpl="{{ value_json.voltage }}", ent_cat="diagnostic")
    assert feed.values("zigbee2mqtt/desk", {"voltage": 3000}) == {"desk/voltage": 3000}
    assert feed.roles() == {"desk/voltage": "diagnostic"}
