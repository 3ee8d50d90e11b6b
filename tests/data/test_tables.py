import pytest

from platojax.data import tables
from platojax.data.tables import find_column, read_table
from platojax.errors import InputError

CLEAN = "word,onset,run\nthe,0.5,1\ncat,1.25,1\nsat,-3e-2,2\n"


def read(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(tmp_path / "table.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("0.5", '"0,5"').replace("1.25", '"1,25"'),
        CLEAN.replace("-3", "\N{MINUS SIGN}3"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Words; first session\n\n" + CLEAN,
        "Words,,\n,,\n" + CLEAN + ",,\n\n",
        "# exported on Monday, 9:00, by hand\n" + CLEAN.replace("\n", ",,\n"),
    ],
)
def test_saved_forms_give_the_same_table(tmp_path, text):
    expected = {"word": ["the", "cat", "sat"], "onset": [0.5, 1.25, -0.03], "run": [1, 1, 2]}
    assert read(tmp_path, text).to_dict("list") == expected


def test_rows_know_their_lines_and_missing_cells_are_nan(tmp_path):
    table = read(tmp_path, "Title\n\nid,value\n9007199254740993,n/a\n\n2,1.5\n")
    assert table.index.tolist() == [4, 6]
    assert table["id"].tolist() == [9007199254740993, 2]
    assert table["value"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("1.5,2\n3,4\n", ["1", "2"], 2),
        ("1.5,,\n3,4,5\n6,7,8\n", ["1", "2", "3"], 3),
        ("0,1\n0.5,2.5\n3.5,1\n", ["0", "1"], 2),
        ("0,1\n1,0\n0,1\n", ["1", "2"], 3),
        (",power\n0,0.5\n1,2.5\n", ["", "power"], 2),
    ],
)
def test_headers_are_told_from_data(tmp_path, text, columns, rows):
    table = read(tmp_path, text)
    assert (table.columns.tolist(), len(table)) == (columns, rows)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3\n4,5\n", "line 3: 1 cells"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 1: fewer names"),
        ("a;b\n1,5;1.200\n2,5;3\n", "line 2: '1.200'"),
        ('a,b\n"1,200",3\n7,4\n', "thousands"),
        ("a;b\n1.200;3\n7;4\n", "thousands"),
        ("power\n1,5\n2,25\n", "one column with decimal commas"),
        ("é,b\n1,2\n".encode("latin-1"), "UTF-8"),
    ],
)
def test_ambiguous_and_broken_files_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_a_file_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MOST_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path, CLEAN)


def test_columns_are_found_in_any_case():
    assert find_column(["Run", "ONSET"], "onset", "t.csv") == 1
    with pytest.raises(InputError, match=r"no column 'onsets'.*'ONSET'"):
        find_column(["Run", "ONSET"], "onsets", "t.csv")


def test_the_real_transcript(shared):
    table = read_table(shared / "data/podcast-transcript/transcript.tsv")
    assert len(table) == 5134
    assert table.iloc[1].tolist() == [1, 1, "one,", 3.99, 4.19]
