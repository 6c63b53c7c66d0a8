import struct

import pytest

from edgefs.payloads import protobufs, reasons
from tests.payloads.examples import OVEN_BIRTH, OVEN_DATA
from tests.payloads.support import A, Feed, S, T


def node(kind, *metrics, **fields):
    payload = protobufs.message_class("Payload")(**{"timestamp": T // 1000, "metrics": metrics} | fields)
    return f"spBv1.0/g/{kind}/n", payload.SerializeToString()


def born(datatype, **settings):
    feed = Feed(**settings)
    feed(*node("NBIRTH", {"name": "x", "alias": 0, "datatype": datatype, "is_null": True}, seq=0))
    return feed


@pytest.mark.parametrize(
    ("datatype", "sent", "values"),
    [
        (1, {"int_value": 253}, {"": -3}),
        (2, {"int_value": 65533}, {"": -3}),
        (2, {"int_value": 4294967293}, {"": -3}),
        (3, {"int_value": 65533}, {"": 65533}),
        (4, {"long_value": 2**64 - 3}, {"": -3}),
        (7, {"int_value": 4294967293}, {"": 4294967293}),
        (9, {"float_value": 1.5}, {"": 1.5}),
        (10, {"double_value": float("inf")}, {"": None}),
        (10, {"is_null": True}, {"": None}),
        (12, {"string_value": "idle"}, {"": "idle"}),
        (23, {"bytes_value": struct.pack("<2h", -3, 4)}, {"/0": -3, "/1": 4}),
        (32, {"bytes_value": b"\x02\0\0\0\x40"}, {"/0": 0, "/1": 1}),
        (19, {"template_value": {"metrics": [{"name": "y", "datatype": 1, "int_value": 255}]}}, {"/y": -1}),
        (10, {"double_value": 1, "is_transient": True}, {}),
        (10, {"double_value": 1, "is_historical": True}, {}),
        (17, {"bytes_value": b"file"}, {}),
    ],
)
def test_data_takes_its_name_and_type_from_the_birth(datatype, sent, values):
    assert born(datatype).values(*node("NDATA", {"alias": 0, **sent})) == {f"g/n/x{k}": v for k, v in values.items()}


def test_history_lands_at_its_own_time():
    old = {"alias": 0, "double_value": 1, "is_historical": True, "timestamp": T // 1000 - 9000}
    assert born(10)(*node("NDATA", old, {"alias": 0, "double_value": 2})) == [("g/n/x", T - 9 * S, 1), ("g/n/x", T, 2)]


def test_control_metrics_are_no_readings():
    metrics = [
        {"name": "bdSeq", "datatype": 4, "long_value": 3},
        {"name": "Node Control/Rebirth", "boolean_value": False},
    ]
    assert Feed()(*node("NBIRTH", *metrics)) == []


def test_aliases_survive_a_restart_of_the_reader():
    feed = Feed()
    feed("spBv1.0/site/DBIRTH/plc1/oven", OVEN_BIRTH)
    assert feed.restarted().values("spBv1.0/site/DDATA/plc1/oven", OVEN_DATA) == {"site/plc1/oven/Temp": -3}


@pytest.mark.parametrize("kind", ["NBIRTH", "NDEATH"])
def test_a_devices_aliases_end_with_its_nodes_connection(kind):
    feed = Feed()
    feed("spBv1.0/g/DBIRTH/n/oven", OVEN_BIRTH)
    feed(*node(kind))
    assert feed("spBv1.0/g/DDATA/n/oven", OVEN_DATA) == []
    assert feed.last.ignored == reasons.NO_BIRTH


def test_a_late_death_does_not_end_a_newer_connection():
    feed = Feed()
    feed(*node("NBIRTH", {"name": "bdSeq", "long_value": 1}, {"name": "x", "datatype": 10, "double_value": 1}))
    assert feed(*node("NDEATH", {"name": "bdSeq", "long_value": 0})) == []
    assert feed(*node("NDEATH", {"name": "bdSeq", "long_value": 1})) == [("g/n/x", A, None)]


def test_a_gap_in_the_sequence_is_reported_and_wrapping_is_not():
    feed, value = born(10), {"alias": 0, "double_value": 1}
    for seq in [*range(1, 256), 0, 1]:
        feed(*node("NDATA", value, seq=seq))
        assert feed.last.ignored is None
    assert feed.values(*node("NDATA", value, seq=3)) == {"g/n/x": 1}
    assert feed.last.ignored == reasons.LOST


def test_a_birth_is_asked_for_only_by_permission_and_not_often():
    data = ("spBv1.0/site/DDATA/plc1/oven", OVEN_DATA)
    silent, asking = Feed(), Feed(sparkplug_rebirth=True)
    silent(*data)
    assert silent.last.request is None
    asking(*data)
    topic, payload = asking.last.request
    (metric,) = protobufs.parse("Payload", payload).metrics
    assert (topic, metric.name, metric.boolean_value) == ("spBv1.0/site/NCMD/plc1", "Node Control/Rebirth", True)
    asking(*data, A + S)
    assert asking.last.request is None
