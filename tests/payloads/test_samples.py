import cbor2
import numpy as np
import pytest

from edgefs.payloads import reasons
from tests.payloads.support import A, Feed, S, T


def acquisition(values, iat=None, interval_ms=4, sensors="x"):
    body = {"interval_ms": interval_ms, "sensors": [{"name": name} for name in sensors], "values": values}
    return {"protected": {"iat": iat}, "payload": body}


def times(readings):
    return [time_us for _, time_us, _ in readings]


@pytest.mark.parametrize("iat", [None, 0, 90])
def test_a_batch_without_a_usable_time_ends_at_arrival_and_takes_the_topics_name(iat):
    assert Feed()("fan", acquisition([1, None, 3], iat, 0.0625)) == [
        ("fan/x", A - 125, 1),
        ("fan/x", A - 63, None),
        ("fan/x", A, 3),
    ]


@pytest.mark.parametrize("values", [[[1, 2], [3]], [[1, 2], 3], [[1, 2, 3]], [1, 2], [[1, "x"]], [[1, [2]]], [[], []]])
def test_rows_of_the_wrong_length_or_kind_are_refused(values):
    feed = Feed()
    assert feed("fan", acquisition(values, sensors="xy")) == []
    assert (feed.last.ignored, feed.last.refused) == (reasons.RAGGED, True)


def test_batches_within_one_whole_second_follow_each_other_and_a_redelivery_repeats_its_times():
    feed = Feed()
    batches = [acquisition([quarter] * 250, 1741082400 + quarter // 4, 1) for quarter in range(12)]
    stamps = [times(feed("fan", batch)) for batch in batches]
    assert np.array_equal(np.ravel(stamps), T + 1000 * np.arange(3000))
    assert times(feed("fan", batches[9])) == stamps[9]


def test_batches_timed_by_arrival_never_interleave_even_from_a_sensor_that_runs_fast():
    feed = Feed()
    jitter = np.random.default_rng(0).integers(0, 300_000, 400)
    arrivals = A + 490_000 * np.arange(400) + jitter
    stamps = np.ravel([times(feed("fan", acquisition([0] * 50, interval_ms=10), int(at))) for at in arrivals])
    assert np.all(np.diff(stamps) > 0)
    assert abs(stamps[-1] - arrivals[-1]) < 2 * S


@pytest.mark.parametrize("rate", [{"fs": 1000}, {"sample_rate": "1000"}, {"interval_ms": 1}, {"dt_us": 1000}])
def test_arrays_beside_a_sample_rate_are_samples(rate):
    feed = Feed()
    readings = feed("v", {"ts": 1741082400.5, "x": list(range(20)), "acc": [[1, 2]] * 20, "temp": 30} | rate)
    assert [batch.names for batch in feed.last.batches] == [("v/x",), ("v/acc/0", "v/acc/1")]
    assert readings[:21] == [("v/temp", T + S // 2, 30), *(("v/x", T + S // 2 + 1000 * n, n) for n in range(20))]


def test_a_rate_in_the_settings_makes_every_list_samples():
    feed = Feed(topics={"v": {"rate_hz": 100}}, channels={"v": {"max": 5}})
    assert feed("v", [1, 9]) == [("v", A - 10_000, 1), ("v", A, None)]


@pytest.mark.parametrize(("tag", "dtype"), [(85, "<f4"), (82, ">f8"), (77, "<i2"), (64, "u1")])
def test_packed_cbor_arrays_are_samples(tag, dtype):
    packed = cbor2.CBORTag(tag, np.arange(20, dtype=dtype).tobytes())
    assert [value for _, _, value in Feed()("v", cbor2.dumps({"fs": 100, "x": packed}))] == list(range(20))


def test_a_retained_batch_without_a_time_is_no_sample():
    assert Feed()("fan", acquisition([1, 2]), retained=True) == []
