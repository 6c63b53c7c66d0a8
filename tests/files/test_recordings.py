import numpy as np
import pytest

from edgefs.errors import InputError
from edgefs.files import FileOptions, Table, load
from edgefs.units import SECOND
from tests.files.support import plain, read, times, values

START = 1_700_000_000


def wide(first=0, **columns):
    rows = zip(*columns.values(), strict=True)
    lines = [",".join(map(str, [START + first + second, *row])) for second, row in enumerate(rows)]
    return "\n".join([",".join(["time", *columns]), *lines, ""])


def seconds(series):
    return (series.times_us // SECOND - START).tolist()


def test_a_blank_ends_a_held_value_unless_the_column_is_sparse(tmp_path):
    loaded = read(tmp_path, wide(label=["a", "a", "", "", "b", "b"], slow=[1, "", "", 2, "", ""]))
    assert values(loaded) == {"label": ["a", "a", None, None, "b", "b"], "slow": [1, 2]}
    assert seconds(loaded.recordings[0]["slow"]) == [0, 3]


def test_files_merge_in_time_order_whatever_the_case_and_spaces_of_their_names(tmp_path):
    loaded = read(tmp_path, wide(2, **{"Oil Temp": [3, 4]}), wide(0, **{" oiltemp": [1, 2]}))
    assert values(loaded) == {"Oil Temp": [1, 2, 3, 4]}


def test_overlapping_exports_give_each_reading_once(tmp_path):
    assert values(read(tmp_path, wide(0, x=[1, 2, 3, 4]), wide(1, x=[2, 3, 4, 5]))) == {"x": [1, 2, 3, 4, 5]}


def test_files_of_two_machines_at_the_same_time_are_not_mixed(tmp_path):
    loaded = read(tmp_path, wide(x=[1, 2, 3]), wide(x=[7, 8, 9]))
    assert loaded.names == ["a", "b"]
    assert [plain(recording["x"]) for recording in loaded.recordings] == [[1, 2, 3], [7, 8, 9]]


def test_a_label_does_not_carry_into_a_file_without_one(tmp_path):
    [recording] = read(tmp_path, wide(0, x=[1, 2], label="ab"), wide(10, x=[3, 4])).recordings
    assert (plain(recording["label"]), seconds(recording["label"])) == (["a", "b", None], [0, 1, 10])


def test_a_file_of_labels_goes_with_a_file_of_sensors(tmp_path):
    assert values(read(tmp_path, wide(x=[1, 2, 3]), wide(label="a"))) == {"x": [1, 2, 3], "label": ["a"]}


def test_each_file_and_restart_of_a_relative_clock_is_its_own_recording(tmp_path):
    trial = "".join(f"{row / 10},{row}\n" for row in range(30))
    loaded = read(tmp_path, "t,x\n" + trial, "t,x\n" + trial + trial)
    assert loaded.names == ["a", "b-1", "b-2"]
    assert all(plain(recording["x"]) == list(range(30)) for recording in loaded.recordings)


def test_files_of_different_kinds_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"b\.csv counts time from its start"):
        read(tmp_path, wide(x=[1, 2]), "time,x\n0,1\n1,2\n")
    with pytest.raises(InputError, match=r"b\.csv has no column of times"):
        read(tmp_path, wide(x=[1, 2]), "y,x\n0,1\n1,2\n")


def test_rows_of_several_devices_split_into_recordings(tmp_path):
    rows = [f"{START + s},{device},{s + offset},{label}" for s in range(6) for device, offset, label in DEVICES]
    loaded = read(tmp_path, "time,unit,x,label\n" + "\n".join(rows), text=["unit"])
    assert loaded.device_column() == "unit"
    groups = loaded.split("UNIT")
    assert groups.names == ["007", "008"]
    assert plain(groups.recordings[1]["x"]) == [10, 11, 12, 13, 14, 15]
    assert [plain(recording["label"]) for recording in groups.recordings] == [["a"] * 6, [None] * 6]
    assert list(groups.recordings[0]) == ["x", "label"]


DEVICES = [("007", 0, "a"), ("008", 10, "")]


def test_a_long_file_has_a_channel_per_name_and_its_blanks_are_readings(tmp_path):
    rows = [("a/x", 0, 1), ("a/mode", 0, "on"), ("a/x", 1, ""), ("a/x", 2, 3), ("a/x", 3, ""), ("a/mode", 2, "off")]
    content = "entity_id,state,last_changed\n" + "".join(f"{c},{v},{START + s}\n" for c, s, v in rows)
    assert values(read(tmp_path, content)) == {"a/x": [1, None, 3, None], "a/mode": [1, 0]}
    assert values(read(tmp_path, content, text=["mode"]))["a/mode"] == ["on", "off"]


def test_a_long_file_splits_by_a_channel(tmp_path):
    rows = [("who", 0, "ann"), ("x", 0, 1), ("x", 1, 2), ("who", 2, "bob"), ("x", 2, 3)]
    groups = read(tmp_path, "channel,time,value\n" + "".join(f"{c},{START + s},{v}\n" for c, s, v in rows)).split("who")
    assert dict(zip(groups.names, (plain(r["x"]) for r in groups.recordings), strict=True)) == {
        "ann": [1, 2],
        "bob": [3],
    }


def test_tables_stack_with_every_row(tmp_path):
    table = read(tmp_path, "x,label\n1,a\n,b\n", "Label,y\nc,5\n")
    assert values(table) == {"x": [1, None, None], "label": ["a", "b", "c"], "y": [None, None, 5]}
    assert table.sources.tolist() == [0, 0, 1]
    assert table.columns["y"].times_us.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "rows", "columns", "step_us"),
    [
        ("hapt_imu.csv.gz", 227_031, 8, 20_000),
        ("occupancy_detection", 20_560, 6, 60 * SECOND),
        ("room_occupancy", 10_129, 17, 31 * SECOND),
        ("daphnet", 417_906, 10, 16_000),
    ],
)
def test_public_recordings_load_as_they_are(data, name, rows, columns, step_us):
    recordings = load([data / "sensor" / name], FileOptions()).recordings
    firsts = [next(iter(recording.values())) for recording in recordings]
    assert (sum(map(len, firsts)), len(recordings[0])) == (rows, columns)
    assert np.median(np.diff(firsts[0].times_us)) == step_us


def test_all_of_skab_is_one_recording_whose_first_file_has_no_labels(data):
    loaded = load([data / "sensor" / "skab"], FileOptions(), ["anomaly"])
    label = loaded.recordings[0]["anomaly"]
    assert sum(len(part.times_us) for part in loaded.parts[0] if not part.long) == 46_806
    assert sorted(label.words) == ["0", "1"]
    assert label.times_us[0] - times(loaded)[0] == 9361 * SECOND


def test_public_tables_load_as_numbers(data):
    for path in [*(data / "tabular").iterdir(), data / "sensor" / "gas_drift.csv.gz", data / "sensor" / "wall_robot"]:
        table = load([path], FileOptions(), ["label", "gas", "OUTPUT"])
        assert isinstance(table, Table)
        assert sum(not np.isfinite(column.values).all() for column in table.columns.values()) == 1, path
