import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgefs.errors import InputError
from edgefs.files.cells import read_text, read_value, text_cell, word_cell
from tests.files.support import column, read, values


def cells(tmp_path, texts, **options):
    return values(read(tmp_path, column("v", texts), **options))["v"]


@pytest.mark.parametrize("marker", ["", "?", "NA", "n/a", "NaN", "null", "inf", "-", "#DIV/0!", "ERR"])
def test_markers_among_numbers_are_missing(tmp_path, marker):
    assert cells(tmp_path, ["1.5", marker, "2"]) == [1.5, None, 2]


@pytest.mark.parametrize("stray", ["about 3", "(3.5)", "3.5-", "3.5.1", "1_000", "3,5", "timeout"])
def test_stray_text_far_down_a_numeric_column_is_refused_with_its_line(tmp_path, stray):
    with pytest.raises(InputError, match=r"line 502: .* is not a number, in the numeric column 'v'"):
        cells(tmp_path, ["1.5"] * 500 + [stray])


def test_numbers_in_mixed_units_do_not_become_words(tmp_path):
    with pytest.raises(InputError, match="not a number"):
        cells(tmp_path, ["5 kW", "300 W", "2 kW"])


def test_the_refusals_options_settle_it(tmp_path):
    assert cells(tmp_path, ["1", "2", "R", "-999"], missing=("R", "-999")) == [1, 2, None, None]
    assert cells(tmp_path, ["1", "2", "R"], words=("v",)) == ["1", "2", "R"]


def test_a_comma_that_could_mean_either_is_not_guessed(tmp_path):
    with pytest.raises(InputError, match="--decimal"):
        cells(tmp_path, ["1,234", "2,500"])
    assert cells(tmp_path, ["1,234", "2,500"], decimal=",") == [1.234, 2.5]
    assert cells(tmp_path, ["1,234", "2,500"], decimal=".") == [1234, 2500]


def test_switches_are_numbers_as_in_a_message(tmp_path):
    assert cells(tmp_path, ["ON", "off", "True", "auto"]) == [1, 0, 1, "auto"]


def test_a_label_keeps_its_spelling(tmp_path):
    spelled = ["on", "True", "none", "007", "1.0", "1", "1.10", " a ", "", "NA"]
    assert cells(tmp_path, spelled, text=["V"]) == ["on", "True", "none", "007", "1", "1", "1.10", "a", None, None]


def test_two_spellings_of_a_label_are_not_two_classes(tmp_path):
    assert cells(tmp_path, ["caf\xe9", "cafe\u0301"], text=["v"]) == ["caf\xe9"] * 2
    assert cells(tmp_path, ["OFF", "off", "", "off", "A", "a"], text=["v"]) == ["off", "off", None, "off", "A", "a"]
    with pytest.raises(InputError, match=r"both 'fault' and 'fault\.'"):
        cells(tmp_path, ["fault", "fault."], text=["v"])
    assert cells(tmp_path, ["CO", "Co"], text=["v"], words=("v",)) == ["CO", "Co"]


def test_cells_that_a_spreadsheet_would_run_are_marked_as_text():
    assert [text_cell(text) for text in ("=1+1", "@x", "-1+1", "-1", "on")] == ["'=1+1", "'@x", "'-1+1", "-1", "on"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text("'=-+@\",; \t\r\n10.eonNA?\u0301"))
def test_any_text_survives_a_cell(text):
    [[name, word]] = csv.reader([f"{text_cell(text)},{word_cell(text)}"])
    assert (read_text(name), read_value(word)) == (text, text)
