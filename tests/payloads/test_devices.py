import pytest
from google.protobuf.struct_pb2 import Struct
from google.protobuf.timestamp_pb2 import Timestamp

from edgefs.payloads import reasons
from tests.payloads.examples import COLDROOM, EXAMPLES, SHELLY
from tests.payloads.support import A, Feed, S, T


def fed(*names):
    feed = Feed()
    for name in names:
        for message in EXAMPLES[name][0]:
            feed(*message)
    return feed


@pytest.mark.parametrize(
    ("topic", "payload", "reason"),
    [
        ("zigbee2mqtt/bridge/devices", [{"x": 1}], reasons.METADATA),
        ("zigbee2mqtt/lamp/set", {"state": "ON"}, reasons.COMMAND),
        ("zigbee2mqtt/lamp/set/brightness", "5", reasons.COMMAND),
        ("zigbee2mqtt/lamp/get", {"state": ""}, reasons.COMMAND),
        ("zigbee2mqtt/floor2/desk/availability", {"state": "online"}, reasons.STATUS),
        ("zigbee2mqtt/lamp/last_seen", "2025-03-04T10:00:00Z", reasons.EMPTY),
        ("tele/pump1/INFO2", {"Info2": {"Hostname": "a"}}, reasons.METADATA),
        ("tele/pump1/LWT", "Online", reasons.STATUS),
        ("cmnd/pump1/POWER", "ON", reasons.COMMAND),
        ("pump1/cmnd/POWER", "ON", reasons.COMMAND),
        ("stat/pump1/RESULT", {"TelePeriod": 10}, reasons.COMMAND),
        ("tasmota/discovery/A4CF12000001/config", {"ip": "a"}, reasons.METADATA),
        ("ahu3/status", "online", reasons.STATUS),
        ("ahu3/debug", "\x1b[0;36m[D][sensor:093]: Sending state\x1b[0m", reasons.LOG),
        ("ahu3/switch/fan/command", "ON", reasons.COMMAND),
        (f"{SHELLY}/rpc", {"id": 1, "method": "Switch.Set"}, reasons.COMMAND),
        (f"{SHELLY}/status/sys", {"uptime": 5}, reasons.METADATA),
        (f"{SHELLY}/online", "true", reasons.STATUS),
        ("rtl_433/gw1/states", {"frames": {"count": 1}}, reasons.METADATA),
        ("rtl_433/gw1/events", {"model": "Car", "type": "TPMS", "id": "1f", "pressure_kPa": 220}, reasons.TYRES),
        ("ha/sensor/lab_co2/last_updated", "2025-03-04T10:00:00+00:00", reasons.METADATA),
        ("ha/sensor/lab_co2/friendly_name", '"Lab"', reasons.METADATA),
        ("v3/farm/devices/silo-4/join", {"end_device_ids": {"dev_addr": "1"}}, reasons.LOG),
        ("v3/farm/devices/silo-4/down/push", {"downlinks": [{"f_port": 1}]}, reasons.LOG),
        (
            "v3/farm/devices/silo-4/up",
            {"end_device_ids": {}, "uplink_message": {"frm_payload": "AQI="}},
            reasons.NO_CODEC,
        ),
        (COLDROOM, {"deviceInfo": {}, "data": "AQI="}, reasons.NO_CODEC),
        (COLDROOM.replace("/up", "/status"), {"deviceInfo": {}, "margin": 7}, reasons.LOG),
        (COLDROOM.replace("event/up", "command/down"), {"fPort": 1}, reasons.COMMAND),
        ("te/device/press7///m/hydraulics/meta", {"pressure": {"unit": "bar"}}, reasons.METADATA),
        ("te/device/press7///cmd/restart/1", {"status": "init"}, reasons.COMMAND),
        ("te/errors", "bad", reasons.LOG),
        ("spBv1.0/STATE/host", {"online": True}, reasons.STATUS),
        ("spBv1.0/site/NCMD/plc1", b"\x08\x01", reasons.COMMAND),
    ],
)
def test_topics_without_measurements_are_skipped_with_a_reason(topic, payload, reason):
    feed = fed(*EXAMPLES)
    assert feed(topic, payload) == []
    assert feed.last.ignored == reason


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    ("name", "topic", "payload"),
    [
        ("zigbee2mqtt", "zigbee2mqtt/floor2/desk/availability", {"state": "offline"}),
        ("zigbee2mqtt", "zigbee2mqtt/floor2/desk/availability", "offline"),
        ("zigbee2mqtt", "zigbee2mqtt/bridge/state", {"state": "offline"}),
        ("tasmota", "tele/pump1/LWT", "Offline"),
        ("esphome", "ahu3/status", "offline"),
        ("shelly", f"{SHELLY}/online", "false"),
        ("rtl_433", "rtl_433/gw1/availability", "offline"),
        ("thingsboard", "v1/gateway/disconnect", {"device": "Chiller 1"}),
        ("sparkplug", "spBv1.0/site/DDEATH/plc1/oven", b"\x18\x03"),
        ("sparkplug", "spBv1.0/site/NDEATH/plc1", b"\x08\x01"),
    ],
)
def test_an_offline_notice_ends_that_devices_channels_only(name, topic, payload, restart):
    feed = fed(*EXAMPLES)
    feed = feed.restarted() if restart else feed
    assert set(feed(topic, payload)) == {(channel, A, None) for channel, _, _ in EXAMPLES[name][1]}


def test_zigbee_devices_whose_names_nest_go_offline_separately():
    feed = fed("zigbee2mqtt")
    feed("zigbee2mqtt/floor2", {"lux": 3})
    assert feed.values("zigbee2mqtt/floor2/availability", "offline") == {"floor2/lux": None}


def test_a_zigbee_button_press_holds_and_firmware_news_is_no_reading():
    feed = Feed()
    message = {"action": "single", "update": {"state": "idle"}, "last_seen": 1741082400000}
    assert feed("zigbee2mqtt/button", message) == [("button/action", T, "single")]
    assert feed("zigbee2mqtt/button", {"action": "", "x": 1}) == [("button/x", A, 1)]
    assert feed("zigbee2mqtt/button/action", "double") == [("button/action", A, "double")]


def test_another_zigbee_base_is_learnt_from_the_bridge():
    feed = Feed()
    assert feed.values("home/z2m/desk", {"lux": 3}) == {"home/z2m/desk/lux": 3}
    feed("home/z2m/bridge/info", {"version": "2.1", "coordinator": {}}, retained=True)
    for decoder in (feed, feed.restarted()):
        assert decoder.values("home/z2m/desk", {"lux": 3}) == {"desk/lux": 3}
        assert decoder.values("home/hall", {"lux": 3}) == {"home/hall/lux": 3}


def test_tasmota_levels_may_come_in_either_order_and_keys_may_hold_dots():
    for topic in ("tele/air/SENSOR", "air/tele/SENSOR"):
        message = {"Time": "1970-01-01T00:00:09", "SDS": {"PM2.5": 4, "PM10": None}}
        assert Feed("UTC")(topic, message) == [("air/SDS/PM2.5", A, 4), ("air/SDS/PM10", A, None)]


def test_a_tasmota_relay_is_one_channel_and_its_housekeeping_is_marked():
    feed = Feed()
    state = {"Uptime": "0T01:00:00", "UptimeSec": 3600, "Heap": 25, "POWER": "ON", "Wifi": {"SSId": "x", "Signal": -60}}
    assert feed.values("tele/pump1/STATE", state)["pump1/POWER"] == 1
    assert feed.roles() == {"pump1/UptimeSec": "counter", "pump1/Heap": "diagnostic", "pump1/Wifi/Signal": "diagnostic"}
    assert (
        feed.values("stat/pump1/POWER", "OFF")
        == feed.values("stat/pump1/RESULT", {"POWER": "OFF"})
        == {"pump1/POWER": 0}
    )


def test_a_tasmota_channel_keeps_its_unit_when_the_device_changes_its_own():
    feed = fed("tasmota").restarted()
    assert feed.values("tele/pump1/SENSOR", {"DS18B20": {"Temperature": 212}, "TempUnit": "F"}) == {
        "pump1/DS18B20/Temperature": 100
    }
    assert feed.values("tele/new/SENSOR", {"Temperature": 212, "TempUnit": "F"}) == {"new/Temperature": 212}


def test_esphome_components_with_one_object_id_do_not_mix():
    feed = Feed()
    assert feed.values("n/sensor/fan/state", "900") == {"n/fan": 900}
    assert feed.values("n/switch/fan/state", "ON") == {"n/fan_switch": 1}
    feed("n/sensor/node_uptime/state", "5")
    feed("n/sensor/wifi_signal_db/state", "-60")
    assert feed.roles() == {"n/node_uptime": "counter", "n/wifi_signal_db": "diagnostic"}


def test_shelly_status_topics_and_notifications_share_their_channels():
    feed = Feed()
    status = {
        "id": 0,
        "source": "button",
        "apower": 5,
        "temperature": {"tC": 40, "tF": 104},
        "aenergy": {"minute_ts": 1},
    }
    expected = {"hall/switch:0/apower": 5, "hall/switch:0/temperature/tC": 40}
    assert feed.values("hall/status/switch:0", status) == expected
    full = {"method": "NotifyFullStatus", "params": {"switch:0": status, "sys": {"uptime": 3}}}
    assert feed.values("hall/events/rpc", full) == expected
    removal = {"method": "NotifyStatus", "params": {"switch:0": {"temperature": None}}}
    assert feed.values("hall/events/rpc", removal) == {"hall/switch:0/temperature/tC": None}
    assert feed.values("hall/online", "false") == dict.fromkeys(expected)


def test_a_shelly_button_press_is_a_word():
    event = {"component": "input:0", "id": 0, "event": "single_push", "ts": 1741082400}
    message = {"method": "NotifyEvent", "params": {"ts": 1741082401, "events": [event]}}
    assert Feed()("hall/events/rpc", message) == [("hall/input:0/event", T, "single_push")]


def test_an_rtl_433_packet_is_read_once_however_often_it_is_published():
    event = {"model": "Acme", "id": 77, "rain_mm": 3.5}
    field = ("rtl_433/gw1/devices/Acme/77/rain_mm", "3.5")
    feed = Feed()
    assert feed(*field, A - 60 * S) == [("Acme/77/rain_mm", A - 60 * S, 3.5)]
    assert feed("rtl_433/gw1/events", event) == [("Acme/77/rain_mm", A, 3.5)]
    assert feed(*field, A + 100) == feed("rtl_433/gw1/events", event, A + S // 5) == []
    assert feed("rtl_433/gw1/events", event, A + 30 * S) == [("Acme/77/rain_mm", A + 30 * S, 3.5)]
    assert feed.roles() == {"Acme/77/rain_mm": "counter"}


def test_chirpstack_protobuf_reads_like_its_json():
    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    measured = Struct()
    measured.update({"temp": -18.0, "door": False, "cells": [{"v": None}]})
    payload = (
        field(1, b"00000000-0000-4000-8000-000000000002")
        + field(2, Timestamp(seconds=1741082400, nanos=500_000_000).SerializeToString())
        + field(11, measured.SerializeToString())
    )
    assert set(Feed()(COLDROOM, payload)) == {
        *EXAMPLES["chirpstack"][1],
        ("00aa00bb00cc00dd/cells/0/v", T + S // 2, None),
    }


@pytest.mark.parametrize(
    ("payload", "time_us"),
    [
        ({"kw": 1}, A),
        ({"ts": 1741082400000, "values": {"kw": 1}}, T),
        ([{"ts": 1741082400000, "values": {"kw": 1}}], T),
    ],
)
def test_a_single_thingsboard_device_is_named_by_its_topic(payload, time_us):
    assert Feed()("v2/t", payload) == [("v2/t/kw", time_us, 1)]


def test_thin_edge_keeps_empty_levels_apart_and_offers_alarms_as_labels():
    feed = Feed()
    assert feed("te/device/main///m/", {"time": 1741082400, "x": 1, "properties": {"n": 2}}) == [("main/x", T, 1)]
    assert feed.values("te/device/main/service/pump/m/flow", {"x": 1}) == {"main/pump/flow/x": 1}
    assert feed.values("te/device/main///e/door", {"text": "opened"}) == {"main/events/door": "opened"}
    assert feed.values("te/device/main///a/hot", {"severity": "major"}) == {"main/alarms/hot": 1}
    assert feed.values("te/device/main///a/hot", b"") == {"main/alarms/hot": 0}


def test_senml_relative_times_bases_and_sums():
    feed = Feed()
    pack = [{"bn": "a:", "bv": 10, "n": "x", "v": 1, "t": -30}, {"n": "y", "vs": "eco"}, {"bn": "b:", "n": "e", "s": 7}]
    assert feed("t", pack) == [("a:x", A - 30 * S, 11), ("a:y", A, "eco"), ("b:e", A, 7)]
    assert feed.roles() == {"b:e": "counter"}
    assert not feed.last.bad_clock


def test_senml_uptime_keeps_its_spacing_and_ends_at_arrival():
    feed = Feed()
    assert feed("t", [{"bt": 5000, "n": "x", "v": 1}, {"n": "x", "t": 10, "v": 2}]) == [
        ("x", A - 10 * S, 1),
        ("x", A, 2),
    ]
    assert feed.last.bad_clock


def test_senml_with_an_extension_that_must_be_understood_is_refused():
    feed = Feed()
    assert feed("t", [{"n": "x", "v": 1}, {"n": "y", "v": 1, "scale_": 2}]) == []
    assert feed.last.refused


def test_line_protocol_takes_any_precision_and_survives_a_broken_line():
    feed = Feed()
    lines = "# note\nm x=1 1741082400\r\nm x=2u 1741082401000\nm x=\nm x=3\n"
    assert feed("t", lines) == [("m/x", T, 1), ("m/x", T + S, 2), ("m/x", A, 3)]
    assert feed.last.ignored == reasons.MALFORMED


@pytest.mark.parametrize(
    ("topic", "payload"),
    [
        ("t", "m x=1 5000000000\nm x=2 7000000000"),
        ("t", [{"bt": 0, "n": "x", "v": 1}, {"n": "x", "t": 2, "v": 2}]),
        ("v1/gateway/telemetry", {"d": [{"ts": 5000, "values": {"x": 1}}, {"ts": 7000, "values": {"x": 2}}]}),
        ("t", [{"ts": 0, "x": 1}, {"ts": 2000, "x": 2}]),
        ("t", [{"ts": 4102444800, "x": 1}, {"ts": 4102444802, "x": 2}]),
        ("t", {"ts": ["1970-01-01T00:00:05", "1970-01-01T00:00:07"], "x": [1, 2]}),
    ],
)
def test_a_batch_from_a_wrong_clock_keeps_its_spacing_and_ends_at_arrival(topic, payload):
    feed = Feed()
    assert [reading[1:] for reading in feed(topic, payload)] == [(A - 2 * S, 1), (A, 2)]
    assert feed.last.bad_clock
