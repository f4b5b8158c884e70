"""A number is read as it was meant, or the doubt is named. Text is UTF-8."""

import pytest

from sparring_bridge import SparringError
from sparring_bridge.formats.tables import TableError, read_table
from sparring_bridge.motion import read_recording


def column(tmp_path, text):
    path = tmp_path / "t.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return [row.number("x") for row in read_table(path, ("x", "y"), 10**6)]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ('x,y\n"1,250",0\n"1,000,000",0', [1250, 1e6]),
        ('x,y\n"1,250",0\n"-1,250.5",0', [1250, -1250.5]),
        ('x,y\n"1,250",0.5', [1250]),
        ('x,y\n"1,250",0.5\n"0,125",0.5', [1.25, 0.125]),
        ("x;y\n1,250;0,5", [1.25]),
        ("x;y\n1.250;0,5\n1.250,5;1", [1250, 1250.5]),
        ("x;y\n1.250;0.5", [1.25]),
        ("x,y\n1.250,0\n－１０．５,0", [1.25, -10.5]),
        ("x;y\n1 250;0\n1'250.5;0\n1\N{NARROW NO-BREAK SPACE}250,5;0", [1250, 1250.5, 1250.5]),
        ("x;y\n1,250E+03;0\n1234,567;0", [1250, 1234.567]),
        ("x,y\n1,0\nX,Y\n2,0", [1, 2]),
    ],
)
def test_the_files_other_numbers_tell_thousands_from_decimals(tmp_path, text, meant):
    assert column(tmp_path, text) == meant


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('x,y\n120,0\n"1,250",0', "line 3: x is '1,250', which could be 1250 or 1.25"),
        ("x;y\n120;0\n15.000;0", "line 3: x is '15.000', which could be 15000 or 15"),
        ("x;y\n0.5;0\n0,5;0\n1,250;0", "line 4: .* could be"),
        ('x,y\n"1,25,0",0', "line 2: x is '1,25,0'. Write a plain number"),
        (b"x,y\n" + b"1,0\n" * 5000 + "2,да".encode("cp1251"), "line 5002: .* UTF-8"),
        ("x,y\n1,2".encode("utf-16"), "line 1: .* UTF-8"),
        ('x,y\n1,"a\n2,b\n3,c\n', "line 2: .* quote"),
    ],
    ids=range(7),
)
def test_what_cannot_be_told_is_named(tmp_path, text, complaint):
    with pytest.raises(TableError, match=complaint):
        column(tmp_path, text)


def test_motion_capture_in_another_encoding_is_refused(tmp_path):
    (tmp_path / "m.bvh").write_bytes("HIERARCHY\nROOT 頭\n".encode("shift_jis"))
    with pytest.raises(SparringError, match=r"line 2: .* UTF-8"):
        read_recording(tmp_path / "m.bvh")
