import datetime
import random
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from fmltool.errors import FmlError, FmlWarning, TableError
from fmltool.tables import delimited, open_tables, workbooks

CLEAN = "food,service\n2.5,8\n1.25,7.5\n10,-3\n"
VALUES = [[2.5, 8], [1.25, 7.5], [10, -3]]
NAMES = ("food", "service")


def numbers(source, names=NAMES, looked_for=None, **options):
    rows = []
    for table in open_tables(source, names if looked_for is None else looked_for, **options):
        table.name_by_place(names)
        places = table.find(names, required=names).values()
        for chunk in table.chunks():
            chunk.observe(places)
            rows += np.column_stack([chunk.numbers(place) for place in places]).tolist()
    return rows


def cells(source, names=NAMES):
    (table,) = open_tables(source, names)
    return [row for chunk in table.chunks() for row in chunk.frame.rows()]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8", name="table.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"default_date_format": "d/m/yy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                    sheet.write_row(number, 0, row)
        return tmp_path / "book.xlsx"

    return save


AS_SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": 'food,service\n"2,5",8\n"1,25","7,5"\n10,-3\n',
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Meals of 2024,\n,\n" + CLEAN,
    "title without separators": "Meals; lunch, dinner, and tea\n\n" + CLEAN,
    "wide title": "Meals, lunch, dinner, tea\n" + CLEAN,
    "details": "# rows: 3\nYear,2024\n\n" + CLEAN,
    "group names": "Marks,Marks\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": "\n\n" + CLEAN.replace("8\n", "8\n\n  \n,\n") + ",\n\n",
    "header in capitals": CLEAN.replace("food,service", " FOOD ,Service "),
    "reordered": "service,food\n8,2.5\n7.5,1.25\n-3,10\n",
    "index and notes": ",food,service,note\n0,2.5,8,a\n1,1.25,7.5\n2,10,-3,\n",
    "separator after data": "food,service\n2.5,8,\n1.25,7.5,,\n10,-3,\n",
    "separator after all": CLEAN.replace("\n", ",\n"),
    "padded": CLEAN.replace(",", ", "),
    "padded quotes": '"food", "service"\n"2.5", "8"\n"1.25", "7.5"\n"10", "-3"\n',
    "inches": 'food,service,size\n2.5,8,5"\n1.25,7.5,6"\n10,-3,7"\n',
    "line break in a cell": 'food,service,note\n2.5,8,"a\n1,2"\n1.25,7.5,\n10,-3,\n',
    "code fence": f"```csv\n{CLEAN}```\n",
    "other signs": "food,service\n２.５,+8\n1.25e0,\u00a07.5 \n10.,−3\n",
}


@pytest.mark.parametrize("looked_for", [NAMES, ()], ids=["names known", "names unknown"])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_as_people_save_it_reads_like_the_clean_one(saved, form, looked_for):
    assert numbers(saved(AS_SAVED[form]), looked_for=looked_for) == VALUES


@pytest.mark.parametrize("form", AS_SAVED)
def test_the_size_of_a_block_does_not_matter(saved, form, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 32)
    assert numbers(saved(AS_SAVED[form])) == VALUES


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (("氣溫", "土壤濕度"), "big5"),
        (("食物", "服务"), "gbk"),
        (("気温", "湿度"), "shift_jis"),
        (("еда", "сервис"), "cp1251"),
        (("crème", "T °C"), "cp1252"),
        (("°", "b"), "utf-8"),
        (("氣溫", "b"), "utf-16"),
        (NAMES, "utf-16-le"),
        (NAMES, "utf-16-be"),
    ],
)
def test_encodings_are_told_apart(saved, names, encoding):
    text = CLEAN.replace("food,service", ",".join(names))
    assert numbers(saved(text, encoding), names) == VALUES


def test_a_guessed_code_page_is_named_and_can_be_overridden(saved):
    path = saved("food,service,who\n1,2,Muñoz\n", "cp1252")
    with pytest.warns(FmlWarning, match="read as cp1252"):
        assert cells(path) == [("1", "2", "Muñoz")]
    with pytest.raises(TableError, match=r"not utf-8 text.*--encoding"):
        numbers(path, encoding="utf-8")
    with pytest.raises(FmlError, match="not a known text encoding"):
        numbers(path, encoding="zlib")


def test_rows_keep_their_lines_and_text_across_blocks(saved, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 50)
    text = "food,service,note\n" + "1,2,x\n" * 30 + '3,4,"é\n\n,"\n\n' * 30 + "5,oops,x\n"
    assert cells(saved(text))[30:60] == [("3", "4", "é\n\n,")] * 30
    with pytest.raises(TableError, match=r"table.csv:152: column 'service' holds 'oops'"):
        numbers(saved(text))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("food,service\n8.500,2\n950,3\n", [[8.5, 2], [950, 3]]),
        ('food,service,rooms\n8.500,2,"1,2"\n', [[8.5, 2]]),
        ("food;service\n8.500;2,5\n", [[8500, 2.5]]),
        ("food;service\n8.500;2.5\n", [[8.5, 2.5]]),
        ("food;service\n8,500;2.5\n0,5;1\n", [[8.5, 2.5], [0.5, 1]]),
        ("food;service\n1.234,5;1 234,5\n", [[1234.5, 1234.5]]),
        ('food,service\n"1,234",2.5\n"1,234,567","1,234.5"\n', [[1234, 2.5], [1234567, 1234.5]]),
        ("food\tservice\n1,234\t0,5\n", [[1.234, 0.5]]),
    ],
)
def test_the_other_cells_tell_what_a_mark_means(saved, text, values):
    assert numbers(saved(text)) == values


def test_blanks_are_nan(saved):
    assert_array_equal(numbers(saved("food,service\n,1\nNaN,2\nNA,3\n4\n")), [
        [np.nan, 1], [np.nan, 2], [np.nan, 3], [4, np.nan]
    ])  # fmt: skip


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n ,\n", "is empty"),
        ("food,service\n1,2\n\n3,n/a\n", r":4: column 'service' holds 'n/a', which is not a num"),
        ("food,service\n1,inf\n", ":2: .* not a finite number"),
        ("food,service\nkg,s\n1,2\n", ":2: .* units"),
        ("food,service\n1,2\nfood,service\n", ":3: .* repeated header"),
        ("food,service\n2,5,8\n", ":2: this row has 3 cells.*decimal comma"),
        ('food,service\n"1,234",2\n', "'1,234', which could have a decimal mark or a thousands"),
        ("food;service\n8.500;9\n950;9\n", ":2: .*'8.500', which could have.*--decimal"),
        ("food;service\n950;9\n8,500;9\n", ":3: .*'8,500', which could have.*--decimal"),
        ("food\tservice\n8.500\t9\n", "--decimal"),
        ('food,service,rooms\n"8,500",9,"1,2"\n', "--decimal"),
        ('food,service\n8.500,"2,5"\n', "--decimal"),
        ("food,service\n1,2\nfood,service,tip\n9,9,25\n", ":3: this row is a second header"),
        ("food,service,\n1,2,\nservice,food,tip\n9,9,25\n", ":3: .* repeated header"),
        ("who,food,x\na,1,2\nb,3,4\nfood,service\n9,9\n", ":4: rows of numbers stand above"),
        ('food,service\n1,2\n"3,4\n5,6\n', ":3: a quoted cell is not closed"),
        ("food,servise\n1,2\n", "no column 'service'; did you mean 'servise'"),
        ("food|service\n1|2\n", "must be separated by commas"),
        ("a,b\n1,2\n", "no column 'food'; its columns are 'a', 'b'"),
        ("food,food,service\n1,2,3\n", "columns 1 and 2 are each called 'food'"),
        ("1,2,3\n4,5,6\n", "no header.*add a first line"),
        ("food,service" + ",x" * 20_000 + "\n", "the limit is 16,384"),
        ("food,service" + ",x" * 10_000 + "\n" * 10_000, "far fewer than"),
        (b"\xd0\xcf\x11\xe0 old", "old or password-protected"),
        (b"PK\x03\x04 cut short", "cannot be read as a workbook"),
        (b"PAR1 cut short", "is damaged"),
        ('<?xml version="1.0"?>', "where a table is expected"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_fault_is_named(saved, text, message):
    with pytest.raises(TableError, match=message):
        numbers(saved(text))


def test_names_that_differ_only_in_case_stay_apart(saved):
    assert numbers(saved("X,x\n1,2\n"), ("x", "X")) == [[2, 1]]
    with pytest.raises(TableError, match="no column 'X'"):
        numbers(saved("x,y\n1,2\n"), ("x", "X"))


def test_a_bad_first_row_is_not_taken_for_the_header(saved):
    with pytest.raises(TableError, match=":2: column 'food' holds 'x'"):
        numbers(saved(",food,service\n0,x,2\n1,3,4\n2,5,6\n"), looked_for=())


def test_one_column_with_decimal_commas(saved):
    assert numbers(saved("x\n1,5\n2,25\n"), ("x",)) == [[1.5], [2.25]]


def test_a_table_without_a_header_keeps_its_first_row(saved):
    with pytest.warns(FmlWarning, match="no header.*'food', 'service'"):
        assert numbers(saved(CLEAN.partition("\n")[2])) == VALUES


def test_only_a_true_row_of_totals_is_left_out(saved):
    text = "who,food,service\na,1,2\nb,3,4\nTotal,{}\n"
    with pytest.warns(FmlWarning, match=":4: this row of totals"):
        assert numbers(saved(text.format("4,6"))) == [[1, 2], [3, 4]]
    assert len(numbers(saved(text.format("5,5")))) == 3


@pytest.mark.parametrize("block", [64, 2**22])
@pytest.mark.parametrize(
    ("total", "below"),
    [
        ("Total;1.234,5;450", ""),
        ("Gesamt;1.234,5;4,5", "\nSource: till;;\n"),
        ("TOTAL (all);;450", ""),
    ],
)
def test_totals_are_left_out_at_any_size(saved, monkeypatch, block, total, below):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block)
    text = "who;food;service\n" + "a;12,345;4,5\n" * 100 + f"{total}\n{below}"
    with pytest.warns(FmlWarning, match=":102: this row of totals"):
        rows = numbers(saved(text))
    assert [row for row in rows if not np.isnan(row).all()] == [[12.345, 4.5]] * 100


def test_subtotals_and_a_footnote_in_a_column_of_numbers(saved):
    text = "food,service\n1,2\n3,4\nSubtotal,6\n5,1\n5,2\nSubtotal,3\nTotal,9\nSource: till\n"
    with pytest.warns(FmlWarning, match="(?s):4: .* as are 2 more.*:9: the footnotes"):
        assert numbers(saved(text)) == [[1, 2], [3, 4], [5, 1], [5, 2]]


@pytest.mark.parametrize("looked_for", [NAMES, ()])
def test_a_summary_beside_the_data_is_not_the_header(saved, looked_for):
    rows = ["1,2,,,,"] * 30 + ["1,2,,food,service,tip"] + ["1,2,,4.5,4.5,9"] * 4
    text = "\n".join(["food,service,,,,", *rows])
    assert numbers(saved(text), looked_for=looked_for) == [[1, 2]] * 35


def test_titles_and_empty_rows_are_mentioned(saved):
    with pytest.warns(FmlWarning) as caught:
        numbers(saved("Lunch\n\nfood,service\n1,2\n\n3,4\n\n\n"))
    assert "1 row above this header, from 'Lunch'" in str(caught[0].message)
    assert "1 empty row among" in str(caught[1].message)


@pytest.mark.parametrize(("decimal", "values"), [("comma", [8500, 9.2]), (".", [8.5, 9200])])
def test_the_decimal_mark_can_be_given(saved, decimal, values):
    assert numbers(saved("food;service\n8.500;9,200\n"), decimal=decimal) == [values]


def test_a_number_stored_in_a_sheet_has_no_decimal_mark(workbook):
    path = workbook(data=[NAMES, [1.234, 1], ["2,5", 2], ["8.500", 3]])
    assert numbers(path) == [[1.234, 1], [2.5, 2], [8500, 3]]


def test_a_folder_is_read_in_natural_order(saved, tmp_path):
    saved("service,food\n-3,10\n", name="game10.csv")
    saved("food\tservice\n1.25\t7.5\n", name="game2.TSV")
    pl.DataFrame({"food": [2.5], "service": [8]}).write_parquet(tmp_path / "game1.parquet")
    for litter in ("notes.txt", "~$game3.xlsx", "._game1.csv"):
        saved("litter", name=litter)
    assert numbers(tmp_path) == VALUES


def test_a_file_without_a_header_takes_that_of_its_neighbours(saved, tmp_path):
    saved("service,food\n8,2.5\n", name="a.csv")
    saved("7.5,1.25\n-3,10\n", name="b.csv")
    with pytest.warns(FmlWarning, match="b.csv: has no header"):
        assert numbers(tmp_path) == VALUES


def test_a_missing_file_and_an_empty_folder(tmp_path):
    with pytest.raises(TableError, match=r"absent\.csv: cannot be read"):
        numbers(tmp_path / "absent.csv")
    with pytest.raises(TableError, match=r"holds no \.csv"):
        numbers(tmp_path)


def test_the_sheet_with_the_columns_is_read_with_every_digit(workbook):
    day = datetime.date(2024, 5, 1)
    rows = {1: ["Meals"], 3: ["id", "Food", "service", "day"], 4: ["007", 1 / 3, 1e-12, day]}
    path = workbook(notes=[["read", "me"], [1, 2]], data=rows | {6: [8, 2, "2,5", day]})
    assert numbers(path) == [[1 / 3, 1e-12], [2, 2.5]]
    assert [(row[0], row[3]) for row in cells(path)] == [("007", day), ("8", day)]


def test_a_sheet_that_is_passed_over_is_mentioned(workbook):
    path = workbook(notes=[["read me"]], may=[NAMES, [1, 2]], june=[[*NAMES, "tip"], [3, 4, 5]])
    with pytest.warns(FmlWarning, match="only the sheet 'may' is read, not 'notes', 'june'"):
        assert numbers(path) == [[1, 2]]
    with pytest.warns(FmlWarning, match="only the sheet 'june'"):
        assert numbers(path, targets=["tip"]) == [[3, 4]]


def test_a_bad_cell_of_a_sheet_has_its_row(workbook):
    with pytest.raises(TableError, match=r"book.xlsx:5: column 'food' holds 'n/a'"):
        numbers(workbook(data={2: NAMES, 3: [1, 2], 4: ["n/a", 3]}))


def test_a_small_workbook_that_would_expand_is_refused(workbook, tmp_path, monkeypatch):
    with pytest.raises(TableError, match="spans 1,000,001 rows and 16,001 columns"):
        numbers(workbook(data={0: NAMES, 1_000_000: [None] * 16_000 + [1]}))
    monkeypatch.setattr(workbooks, "MOST_UNPACKED_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * (10**6 + 1))
    with pytest.raises(TableError, match="unpacks to more than 1 MB"):
        numbers(tmp_path / "big.xlsx")
    with pytest.raises(TableError, match="unpacks to more than 1 MB"):
        numbers(workbook(data=[NAMES, *[[1, 2, "x" * 30_000]] * 100]))


COLUMNS = dict(zip(NAMES, np.transpose(VALUES).tolist(), strict=True))


@pytest.mark.parametrize(
    "table",
    [
        COLUMNS,
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        pd.DataFrame(COLUMNS),
        VALUES,
        np.array(VALUES),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS, dtype=str),
    ],
    ids=lambda table: type(table).__name__,
)
def test_tables_in_memory(table):
    assert numbers(table) == VALUES


def test_several_frames_records_masks_and_dates():
    assert numbers([pl.DataFrame(COLUMNS), pd.DataFrame(COLUMNS)]) == VALUES * 2
    assert numbers(pl.DataFrame(COLUMNS).reverse().to_numpy(structured=True)) == VALUES[::-1]
    assert_array_equal(numbers(np.ma.masked_equal([[1.0, 2]], 2)), [[1, np.nan]])
    with pytest.raises(TableError, match="row 0: column 'food' holds '2024"):
        numbers({"food": np.array(["2024-05-01"], "datetime64[ns]"), "service": [1]})


def test_seeded_damage_gives_values_or_a_message(saved):
    chance = random.Random(0)
    pieces = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b" ", b"\t", b"-", b"1", b"", b"\xc3"]
    outcomes = set()
    for _ in range(150):
        data = bytearray(chance.choice(list(AS_SAVED.values())).encode())
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 2)] = chance.choice(pieces)
        with warnings.catch_warnings(action="ignore"):
            try:
                outcomes.add(type(numbers(saved(bytes(data)))))
            except TableError:
                outcomes.add(TableError)
    assert outcomes == {list, TableError}


@pytest.mark.parametrize("quoted", ["6", '"a\nb"'], ids=["plain", "with a quoted line"])
def test_a_row_that_lost_a_cell_draws_a_warning(tmp_path, quoted):
    (tmp_path / "lost.csv").write_text(f"a,b,c\n1,2,3\n7\n4,5,{quoted}\n8,9\n1,2,\n3,4,5\n")
    with pytest.warns(FmlWarning, match=r"lost.csv:3: this row has 1 of the 3 .* 1 later row"):
        list(open_tables(tmp_path / "lost.csv")[0].chunks())


@pytest.mark.filterwarnings("error")
def test_a_file_may_leave_out_its_last_blank_cells_throughout(tmp_path):
    (tmp_path / "notes.csv").write_text("a,b,note\n1,2\n3,4,late\n5,6\n")
    assert len(next(open_tables(tmp_path / "notes.csv")[0].chunks())) == 3


def test_a_file_that_is_cut_short_draws_a_warning(tmp_path):
    (tmp_path / "cut.csv").write_text("a,b,c\n1,2,3\n4,5,6\n7,8")
    with pytest.warns(FmlWarning, match="cut.csv:4: the last row has 2 of the 3 cells"):
        list(open_tables(tmp_path / "cut.csv")[0].chunks())


def test_a_thread_that_outlives_the_main_one_can_read(tmp_path):
    (tmp_path / "late.csv").write_text("a,b\n1,2\n3,4\n")
    script = """
import threading
from fmltool.tables import open_tables
def read():
    threading.main_thread().join()
    print(sum(map(len, open_tables("late.csv")[0].chunks())))
threading.Thread(target=read).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"2"
