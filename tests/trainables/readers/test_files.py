"""A file as people save it gives what the clean one gives, or a message with the cause."""

import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from tests.trainables.readers.orders import CLEAN, FRAME, load, write
from trainables.errors import InputError
from trainables.readers import sources, text_table
from trainables.tasks import TASKS


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("table") / "orders.csv"


@pytest.fixture(scope="module")
def clean(path):
    return load(path, CLEAN).fingerprint()


def saved(frame=FRAME, **options):
    return frame.to_csv(**{"index": False} | options)


BY_CUSTOMER = FRAME.groupby("customer")
SPELLINGS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16 with tabs": saved(sep="\t").encode("utf-16"),
    "semicolons and decimal commas": saved(sep=";", decimal=",", date_format="%d.%m.%Y"),
    "spaces": CLEAN.replace(",", " , "),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n") + ",,,,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title and total": "Orders, 2021\n\n" + CLEAN + "Total,,9999,,,,\n",
    "subtotals and a footer": "".join(
        [CLEAN.partition("\n")[0], "\n"]
        + [f"{saved(rows, header=False)}{name},Subtotal,{rows.price.sum():.2f},,,,\n" for name, rows in BY_CUSTOMER]
        + ["Exported on Monday,,,,,,\n"]
    ),
    "a total of the target too": CLEAN + f"Summe,,{FRAME.price.sum():.2f},,,,40\n",
    "R's row numbers": saved(FRAME.set_axis(range(1, 81)), index=True, index_label=False, sep="\t"),
    "offsets": saved(FRAME.assign(day=FRAME.day.dt.strftime("%a %b %d %Y 02:00:00 GMT+0200 (Eastern European Time)"))),
    "other currency signs": saved(FRAME.assign(price=FRAME.price.map("R$ {:.2f}".format))),
    "currency codes": saved(FRAME.assign(price=FRAME.price.map("USD {:.2f}".format))),
    "rupees": saved(FRAME.assign(price=FRAME.price.map("₹{:.2f}".format))),
    "two-digit years": saved(date_format="%d/%m/%y"),
    "named months and two-digit years": saved(date_format="%d-%b-%y"),
    "header repeated": CLEAN.replace("\nc7,", f"\n{CLEAN.splitlines()[0]}\nc7,", 1),
    "other case": saved(FRAME.rename(columns=str.upper).replace("tea", "Tea")),
    "all quoted": saved(quoting=1),
    "pandas index": saved(index=True),
    "currency": saved(FRAME.assign(price=FRAME.price.map("${:,.2f}".format))),
    "yes and no": saved(FRAME.assign(gift=np.where(FRAME.gift, "Yes", "no"))),
    "American dates": saved(date_format="%m/%d/%Y"),
    "named months": saved(date_format="%d %b %Y"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "full-width letters": CLEAN.replace("ink", "\uff49\uff4e\uff4b", 1),
    "targets as floats": saved(FRAME.astype({"churned": float})),
    "target in one row": saved(FRAME.assign(churned=FRAME.churned[:20])),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_csv_as_people_save_it_gives_the_same_data(path, clean, name):
    assert load(path, SPELLINGS[name]).fingerprint() == clean


@given(rows=st.permutations(range(80)), columns=st.permutations(list(FRAME)))
def test_the_order_of_rows_and_columns_changes_nothing(path, clean, rows, columns):
    assert load(path, saved(FRAME.loc[rows, columns])).fingerprint() == clean


def test_every_format_gives_the_same_data(tmp_path, clean):
    FRAME.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Orders", startrow=2, startcol=1, index=False)
    FRAME.set_index(["customer", "invoice"]).sort_index().to_excel(tmp_path / "merged.xlsx", merge_cells=True)
    FRAME.to_json(tmp_path / "a.jsonl", orient="records", lines=True, date_format="iso")
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(saved(sep="\t").encode()))
    assert {path.name: load(path).fingerprint() for path in tmp_path.iterdir()} == dict.fromkeys(
        ["a.parquet", "a.xlsx", "merged.xlsx", "a.jsonl", "a.tsv.gz"], clean
    )
    assert load(tmp_path / "b.csv", CLEAN.encode("cp1252"), encoding="cp1252").fingerprint() == clean


def test_nested_records_a_folder_and_a_second_file_give_the_same_data(tmp_path, clean):
    lines, records = FRAME.drop(columns=["customer", "invoice", "churned"]).astype({"day": str}), []
    (tmp_path / "bags").mkdir()
    for name, rows in FRAME.groupby("customer"):
        invoices = [{"lines": lines.loc[part.index].to_dict("records")} for _, part in rows.groupby("invoice")]
        records.append({"customer": name, "churned": int(rows.churned.max()), "invoices": invoices})
        rows.drop(columns="customer").to_csv(tmp_path / f"bags/{name}.csv", index=False)
    assert load(tmp_path / "a.json", json.dumps(records), member="invoices", element="lines").fingerprint() == clean
    assert load(tmp_path / "bags", example=None).fingerprint() == clean

    (tmp_path / "y.csv").write_text(saved(FRAME[["churned", "customer"]].drop_duplicates()[::-1]) + "1,absent\n")
    joined = load(tmp_path / "a.csv", saved(FRAME.drop(columns="churned")), targets=tmp_path / "y.csv")
    assert joined.fingerprint() == clean
    assert '20 of 20 values of "customer" match "customer" in y.csv; 1 only in that file: "absent"' in joined.notes


def test_two_sheets_that_fit_need_a_choice_and_one_may_hold_the_targets(tmp_path, clean):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME.drop(columns="churned").to_excel(book, sheet_name="Orders", index=False)
        FRAME[["customer", "churned"]][:20].to_excel(book, sheet_name="Customers", index=False)
    with pytest.raises(InputError, match="both fit; set sheet"):
        load(tmp_path / "a.xlsx")
    assert load(tmp_path / "a.xlsx", sheet="orders", targets=tmp_path / "a.xlsx").fingerprint() == clean


def test_a_last_row_whose_product_ends_in_total_is_data(path):
    assert len(load(path, CLEAN + "c1,i0,1,2021-01-01,True,Toothpaste Total,1\n").sets.reals) == 81


@pytest.mark.parametrize("row", ["c1,Total,12,,,,", "c1,i0,,,,total,1", "Total,i0,9999,,,,1"])
def test_the_word_total_drops_no_row_whose_numbers_do_not_add_up(path, row):
    assert len(load(path, f"{CLEAN}{row}\n").sets.reals) == 81


def test_a_spreadsheets_day_counts_are_pointed_out_and_can_be_read_as_dates(path, clean):
    counted = saved(FRAME.assign(day=(FRAME.day - pd.Timestamp("1899-12-30")).dt.days))
    assert any("a spreadsheet's dates" in note and note.endswith("day") for note in load(path, counted).notes)
    assert load(path, types={"day": "date"}).fingerprint() == clean


def test_a_short_year_may_come_first_if_the_option_says_so(path, clean):
    assert load(path, saved(date_format="%y-%m-%d"), yearfirst=True).fingerprint() == clean
    assert load(path, saved(date_format="%d-%m-%y"), dayfirst=True).fingerprint() == clean


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("line", [2, 40, 81])
def test_a_stray_quotation_mark_is_named_by_its_line(path, ending, line):
    lines = saved(quoting=1).splitlines()
    lines[line - 1] = lines[line - 1].replace('"c', '"c"', 1)
    with pytest.raises(InputError, match=f"line {line} has a quotation mark"):
        load(path, ending.join(lines))


def test_a_cell_of_several_lines_is_no_swallowed_row(path):
    text = "Flat 2, Mill Lane, North End, Leeds\nWest Yorkshire, England, UK, Europe"
    assert len(load(path, saved(FRAME.assign(kind=[text, *FRAME.kind[1:]]))).sets.reals) == 80


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet", "xlsx"])
@pytest.mark.parametrize("option", ["example", "member", "target", "group", "split", "folds", "ignore"])
def test_a_column_that_does_not_exist_is_an_error_in_every_format(tmp_path, suffix, option):
    write(FRAME, tmp_path / f"a.{suffix}")
    with pytest.raises(InputError, match='unknown column "invoce"; did you mean "invoice"'):
        load(tmp_path / f"a.{suffix}", **{option: "invoce"})


def test_a_partitioned_folder_gives_the_data_of_one_file(tmp_path):
    frame = FRAME.assign(kind=FRAME.kind.replace({"tea": "007", "ink": "a/b c"}).where(FRAME.index > 3))
    frame.to_parquet(tmp_path / "parts", partition_cols=["kind", "gift"], index=False)
    (tmp_path / "parts/_SUCCESS").touch()
    whole, parts = load(tmp_path / "a.csv", saved(frame)), load(tmp_path / "parts")
    assert (parts.fingerprint(), parts.schema.fields) == (whole.fingerprint(), whole.schema.fields)


def test_a_far_date_is_read_as_written_or_refused_by_its_column(tmp_path):
    days = np.where(FRAME.gift, np.datetime64("9999-12-31", "us"), FRAME.day.to_numpy("datetime64[us]"))
    table = pa.Table.from_pandas(FRAME.assign(day=days))
    parquet.write_table(table, tmp_path / "spark.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    written = FRAME.assign(day=days.astype("datetime64[D]").astype(str))
    assert load(tmp_path / "spark.parquet").fingerprint() == load(tmp_path / "a.csv", saved(written)).fingerprint()
    far = pa.StructArray.from_arrays([pa.array(np.full(80, 2**62), pa.timestamp("us"))], ["last"])
    parquet.write_table(table.append_column("seen", far), tmp_path / "far.parquet")
    with pytest.raises(InputError, match=r'column "seen\.last" cannot be read'):
        load(tmp_path / "far.parquet")


def test_identifiers_stay_text(path):
    assert len(load(path, CLEAN.replace("c7,", "007,").replace("c8,", "7,").replace("c9,", "NA,")).targets) == 20


ROW = "c1,i0,{},2021-01-01,True,tea,{}\n"
MISTAKES = [
    (CLEAN + ROW.format(1, 0), {}, r'example c1 has two values of "churned" \(1 in row 3, 0 in row 82\)'),
    (CLEAN + ROW.format("inf", 1), {}, 'row 82, column "price": "inf" is infinite'),
    (CLEAN + "\n" + ROW.format("twelve", 1), {}, 'row 83, column "price": "twelve" is not a number'),
    (CLEAN + ROW.format("1,5", 1), {}, "row 82 has 8 cells where the others have 7"),
    (CLEAN + "c1,i0,1", {}, "is the file cut short"),
    (CLEAN.replace(",tea", ',"tea', 1), {}, "quotation mark"),
    (saved(FRAME.assign(day=[f"0{i % 9 + 1}/02/2021" for i in range(80)])), {}, "set dayfirst"),
    (saved(FRAME.assign(price=[f"1,{i * 7 + 100}" for i in range(80)]), sep=";"), {}, "set decimal"),
    (saved(date_format="%y-%m-%d"), {}, "may have the year first or last; set yearfirst"),
    (saved(FRAME.assign(day=FRAME.day.dt.strftime("%Y-%m-%d 10:00 CST"))), {}, "names a time zone"),
    (saved(date_format="%m/%d/%Y"), {"dayfirst": True}, 'column "day": .* is not a date'),
    (CLEAN.replace(",tea", ',"green" tea', 1), {}, r"line \d+ has a quotation mark that .* closes before the end"),
    (CLEAN.replace(",ink", ',"ink', 1)[::-1].replace("aet,", '"aet,', 1)[::-1], {}, "swallows the next"),
    (saved(FRAME.set_axis(FRAME.customer + "x"), index=True, index_label=False), {}, "one cell fewer than the rows"),
    (saved(FRAME.assign(price=FRAME.price.map("Rs.{:.2f}".format))), {}, r"is not a number; .* ignore: \[price\]"),
    (saved(FRAME.assign(price=["<5", ">900", "<10", *range(100, 870, 10)])), {}, '"<5" is not a number'),
    (saved(FRAME.assign(churned=["Cat", "cat", "dog", "dog"] * 20)), {}, '"Cat" and "cat"; spell them alike'),
    (saved(FRAME.assign(churned=["3.1", "3.10", "3.2", "3.2"] * 20)), {}, '"3.1" and "3.10"; .* set predict: class'),
    (saved(FRAME.assign(churned=["yes", "1", "no", "no"] * 20)), {}, '"1" and "yes"'),
    (CLEAN, {"element": "lines"}, 'it has no list "lines"'),
    (saved(FRAME.assign(price=[*FRAME.price[1:].map("{} kg".format), "500 g"])), {}, '"500 g" is not a number'),
    (saved(FRAME.assign(churned=FRAME.customer == "c1")), {"metric": "auroc"}, "needs two classes in every split"),
    (CLEAN, {"target": "Churn"}, 'unknown column "Churn"; did you mean "churned"'),
    (saved(FRAME.assign(churned=1)), {}, "nothing to learn"),
    (saved(FRAME[:5]), {}, "5 examples with a target"),
    (CLEAN.replace("gift", "Price"), {}, 'two columns are named "Price"'),
    (CLEAN.encode("cp1252"), {}, r"line \d+ is not utf-8 text; save it as UTF-8, or set encoding"),
    (CLEAN.splitlines()[0], {}, "no rows of data"),
    ("", {}, "the file is empty"),
]


@pytest.mark.parametrize(("content", "options", "message"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_bad_file_is_refused_with_the_cause(path, content, options, message):
    with pytest.raises(InputError, match=f"orders.csv: .*{message}"):
        load(path, content, **options)


def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="too large"):
        load(tmp_path / "wide.csv", "customer," + ",".join(map(str, range(text_table.MOST_COLUMNS))) + "\nc1\n")
    monkeypatch.setattr(sources, "MOST_BYTES", 2**20)
    with pytest.raises(InputError, match="too large once unpacked"):
        load(tmp_path / "bomb.csv.gz", gzip.compress(b"1,2\n" * 2**20))


def test_a_digit_of_another_script_is_named(tmp_path):
    rows = "".join(f"{i},{'٣' if i == 7 else i * 7 % 11},{i % 2}\n" for i in range(30))
    (tmp_path / "t.csv").write_text(f"e,x,y\n{rows}", encoding="utf-8")
    with pytest.raises(InputError, match="is not a number"):
        TASKS["table"](path=tmp_path / "t.csv", example="e", target="y").load(np.random.default_rng(0))
