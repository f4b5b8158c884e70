import pytest

from sparring_bridge.formats.tables import TableError, read_table


def numbers(tmp_path, text):
    path = tmp_path / "t.csv"
    path.write_bytes(text.encode())
    return [[row.number("x"), row.number("y")] for row in read_table(path, ("x", "y"), 1000)]


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,-2\n",
        "\ufeffx,y\r\n1.5,-2\r\n",
        "x,y\r1.5,-2\r",
        "x;y\n1,5;−2\n",
        'X\tY\n"1.5"\t-2',
        'x,y\n"1,5",-2\n',
        "My plants\n\n Y , note, X\n\n-2, tall, 1.5\n,,\n",
    ],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, text):
    assert numbers(tmp_path, text) == [[1.5, -2]]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("x,y\n1,2\n\n3,tall\n", "line 4: y is 'tall'"),
        ("x,y\n1,5,2,5\n", "line 2: there are 4 cells"),
        ("x,y\n1\n", "line 2: .* cut off"),
        ("x,y\n1,nan\n", "line 2: y is 'nan'"),
        ("Title\nx,z\n1,2\n", "line 2: the header lacks y"),
        ("1,2\n", "no header line with the columns x, y"),
        ("x,y,x\n1,2,3\n", "two columns are named x"),
        ("x,y\n" * 300, "over the limit"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, complaint):
    with pytest.raises(TableError, match=rf"t\.csv.*{complaint}"):
        numbers(tmp_path, text)
