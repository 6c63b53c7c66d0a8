import json
import math
import random

import pytest

from edgefs.store import Interval, Store
from edgefs.units import now_us
from tests.store.support import pairs

T0_US = 1_741_082_400_000_000
MINUTE = 60_000_000


def listed(cli):
    return [
        (row["label"], row["start"][11:16], row["end"] and row["end"][11:16])
        for row in json.loads(cli("label", "list", "--json").out)
    ]


def test_later_entries_paint_over_earlier_ones(state):
    chance, store, painted = random.Random(0), Store(state), [None] * 60
    for _ in range(60):
        start, end = sorted(chance.sample(range(60), 2))
        word = chance.choice(["a", "b", None])
        store.add_labels([Interval(word, start, end)]) if word else store.remove_labels(start, end)
        painted[start:end] = [word] * (end - start)
        low, high = sorted(chance.sample(range(60), 2))
        series = store.hand_labels(low, high)
        held = [None, *(value if isinstance(value, str) else None for value in series.tolist())]
        assert [held[series.times_us.searchsorted(t, "right")] for t in range(low, high + 1)] == painted[low : high + 1]


def test_start_and_stop_can_be_back_dated(cli, state):
    assert "Started 'idle'" in cli("label", "start", "idle", "--at", "2025-03-04T10:00Z").out
    assert "(5 min)" in cli("label", "start", "on", "--at", "2025-03-04T11:05", "--timezone", "Europe/Berlin").out
    assert listed(cli) == [("idle", "10:00", "10:05"), ("on", "10:05", None)]
    assert Store(state).hand_labels(now_us(), now_us()).tolist() == ["on"]
    cli("label", "stop", "--at", "2025-03-04T10:20Z")
    assert pairs(Store(state).hand_labels(T0_US + MINUTE, now_us())) == [
        (T0_US, "'idle'"),
        (T0_US + 5 * MINUTE, "'on'"),
        (T0_US + 20 * MINUTE, repr(math.nan)),
    ]


def test_a_correction_says_what_it_replaced_and_names_are_apart(cli, state):
    cli("label", "add", "idle", "--from", "2025-03-04T10:00Z", "--to", "2025-03-04T11:00Z")
    fix = ("--from", "2025-03-04T10:10Z", "--to", "2025-03-04T10:20Z")
    assert "Replaced 'idle' from 2025-03-04T10:10:00Z" in cli("label", "add", "fault", *fix).out
    assert "Replaced" not in cli("label", "add", "Ann", "--name", "operator", *fix).out
    assert "Removed 'fault'" in cli("label", "remove", *fix).out
    assert listed(cli) == [("idle", "10:00", "10:10"), ("idle", "10:20", "11:00"), ("Ann", "10:10", "10:20")]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["stop"], "Nothing is running"),
        (["start"], "start WORD"),
        (["start", " "], "blank"),
        (["start", "a", "--at", "2025-03-04T09:00Z"], "'idle' is labelled after"),
        (["start", "a", "--at", "noon"], "not a time"),
        (["add", "a", "--from", "now"], "--to TIME"),
        (["add", "a", "--from", "now", "--to", "1h ago"], "must end after"),
        (["remove", "--from", "1h ago", "--to", "now"], "Nothing is labelled"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(cli, args, message):
    cli("label", "add", "idle", "--from", "2025-03-04T10:00Z", "--to", "2025-03-04T11:00Z")
    ran = cli("label", *args)
    assert ran.status == 2 and message in ran.err
    assert listed(cli) == [("idle", "10:00", "11:00")]


def test_an_import_can_be_repeated_and_refuses_a_contradiction_whole(cli, tmp_path):
    file = tmp_path / "intervals.csv"
    rows = "start,end,label\n2025-03-04T10:30Z,2025-03-04T11:00Z,007\n2025-03-04T10:00Z,2025-03-04T10:30Z,on\n"
    file.write_text(rows + "2025-03-04T10:40Z,2025-03-04T10:50Z,fault\n")
    ran = cli("label", "import", file)
    assert ran.status == 2 and "overlaps 'fault'" in ran.err and listed(cli) == []
    file.write_text(rows)
    assert [cli("label", "import", file).status for _ in range(2)] == [0, 0]
    assert listed(cli) == [("on", "10:00", "10:30"), ("007", "10:30", "11:00")]
