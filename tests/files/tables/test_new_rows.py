import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import pyrtemis as rt
from pyrtemis.data.frames import to_frame, to_table, to_table_like
from pyrtemis.files.tables.read import new_rows

TRAINING = pd.DataFrame(
    {
        "code": ["250.10", "V57"],
        "land": pd.Categorical(["NA", "DE"]),
        "grade": pd.Categorical([1, 2]),
        "dose": [7.0, np.nan],
        "ok": [True, False],
        "seen": pd.to_datetime(["2020-12-31", "2020-01-01"]).as_unit("us"),
    }
)
TRAINED = to_table(TRAINING).schema.without_dictionaries()
CELLS = ["250.10", "NA", "1.0", "007", "1", "31/12/2020"]


def as_trained(source):
    x = new_rows(source, TRAINED, "new_data")
    return to_frame(to_table_like(x, TRAINED), x.index)


def saved(folder, *rows):
    (folder / "new.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    return folder / "new.csv"


def test_a_file_is_read_by_the_training_types(tmp_path):
    path = saved(tmp_path, TRAINING, CELLS, ["38", "DE", "2", "NA", "false", "01/01/2020"])
    assert_frame_equal(as_trained(str(path)), TRAINING.assign(code=["250.10", "38"]))


def test_a_sheet_is_too(tmp_path):
    pd.DataFrame([CELLS], columns=TRAINING.columns).to_excel(tmp_path / "x.xlsx", index=False)
    assert_frame_equal(as_trained(tmp_path / "x.xlsx"), TRAINING[:1])


def test_other_columns_cause_no_refusal_and_no_warning(tmp_path):
    others = [["2019", "x", "x", "day"], ["1", "n/a", "1", "1/2/2020"], ["2", "1", "1", "1/3/2020"]]
    rows = [[*own, *more] for own, more in zip([TRAINING, CELLS, CELLS], others, strict=True)]
    x = new_rows(saved(tmp_path, *rows), TRAINED, "new_data")
    assert x.iloc[0, -3:].to_dict() == {"2019": 1, "x": "n/a", "day": "1/2/2020"}


@pytest.mark.parametrize(
    ("position", "cell", "message"),
    [
        (3, "<0.5", "line 2 has '<0.5' in column 'dose'.* It is a limit"),
        (3, "n/a", r"na_strings=.*read\(\): call it, with character=\['code', 'land'\]"),
        (4, "2", "not TRUE or FALSE"),
        (5, "01/02/2020", "date_format="),
    ],
)
def test_a_cell_that_is_not_of_its_training_type_is_named(tmp_path, position, cell, message):
    cells = [*CELLS[:position], cell, *CELLS[position + 1 :]]
    with pytest.raises(rt.FileError, match=message):
        as_trained(saved(tmp_path, TRAINING, cells))


def test_value_labels_follow_training(tmp_path):
    """Here every age has a label, and one pain has none; in training it was the other way."""
    trained = to_table(pd.DataFrame({"age": [34.0], "pain": pd.Categorical(["Low"])})).schema
    labels = {"age": {90: "90 or more"}, "pain": {1: "Low"}}
    x = pd.DataFrame({"age": [90.0, 90.0], "pain": [1.0, 7.0]})
    pyreadstat.write_sav(x, str(tmp_path / "x.sav"), variable_value_labels=labels)
    found = new_rows(tmp_path / "x.sav", trained, "new_data")
    assert found.to_dict("list") == {"age": [90, 90], "pain": ["Low", "7"]}


@pytest.mark.parametrize("values", [CELLS, TRAINING.iloc[0].tolist()], ids=["text", "values"])
def test_a_dict_is_one_case(values):
    case = dict(zip(TRAINING, values, strict=True))
    assert_frame_equal(as_trained(case | {"visits": [1, 2]}), TRAINING[:1])
    assert as_trained(case | {"dose": None, "code": ""}).isna().sum().sum() == 2


def test_a_dict_that_is_not_one_case():
    with pytest.raises(rt.DataTypeError, match=r"'dose' holds a list.*pd\.DataFrame\(new_data\)"):
        as_trained({"dose": [1, 2]})
    with pytest.raises(rt.DataError, match="new_data has 'high' for 'dose'"):
        as_trained({"dose": "high"})


def test_a_table_passes_through():
    assert new_rows(TRAINING, TRAINED, "new_data") is TRAINING
    assert new_rows(pl.DataFrame({"dose": [1.5]}), TRAINED, "new_data")["dose"][0] == 1.5
    with pytest.raises(rt.DataTypeError, match="dat_test must be"):
        new_rows([1, 2], TRAINED, "dat_test")


def test_numbers_for_codes_get_advice_that_keeps_the_codes():
    with pytest.raises(rt.DataTypeError, match=r"pass its path.*character=\['code'\]") as error:
        as_trained(TRAINING.assign(code=[250.10, 38]))
    assert "astype" not in str(error.value)


ODD_LABELS = pd.DataFrame({"ward": [" icu", "icu ", "icu", "NA", ""], "n": [1, 2, 3, 4, 5]})


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_training_level_is_read_as_it_was_spelled(tmp_path, ending):
    trained = to_table(ODD_LABELS.astype({"ward": "category"})).schema
    x = pd.concat([ODD_LABELS, pd.DataFrame({"ward": [" icu "], "n": [6]})])
    (x.to_csv if ending == "csv" else x.to_excel)(tmp_path / f"x.{ending}", index=False)
    found = new_rows(tmp_path / f"x.{ending}", trained, "new_data")
    assert found["ward"].tolist() == [" icu", "icu ", "icu", "NA", "", "icu"]


def test_a_blank_row_is_no_case_where_a_level_is_empty(tmp_path):
    trained = to_table(ODD_LABELS.astype({"ward": "category"})).schema
    path = saved(tmp_path, ["ward", "n"], ["", "1"], ["", ""], ["icu", ""])
    found = new_rows(path, trained, "new_data")
    assert found.to_dict("list") == {"ward": ["", "icu"], "n": [1, None]}


@pytest.mark.parametrize("label", [" icu", "NA"])
def test_a_dicts_label_is_taken_as_a_tables_is(label):
    assert as_trained({**TRAINING.iloc[0], "code": label})["code"][0] == label


def test_fitted_steps_read_text_by_the_labels_that_they_learned(tmp_path):
    ODD_LABELS.to_csv(path := tmp_path / "x.csv", index=False)
    pp = rt.preprocess(ODD_LABELS, character2factor=True)
    assert rt.apply_preprocessor(pp, path)["ward"].tolist() == ODD_LABELS["ward"].tolist()
    plan = rt.treat(ODD_LABELS, outcome=None, codes=["level"])
    assert rt.apply_treatments(plan, path).sum(axis=0).tolist() == [1] * 5


def test_a_model_reads_text_by_the_labels_that_it_was_trained_on(tmp_path):
    x = pd.concat([ODD_LABELS] * 4).assign(y=lambda x: 10.0 * x["n"]).drop(columns="n")
    mod = rt.train(x, hyperparameters=rt.setup_GLM(), verbosity=0)
    ODD_LABELS.to_csv(path := tmp_path / "x.csv", index=False)
    assert rt.predict(mod, path).tolist() == pytest.approx([10, 20, 30, 40, 50])


def test_rare_labels_are_read_as_they_were_spelled_without_being_listed(tmp_path):
    x = ODD_LABELS.assign(y=10.0 * ODD_LABELS["n"]).drop(columns="n")
    mod = rt.train(x, hyperparameters=rt.setup_GLM(), verbosity=0)
    ODD_LABELS.to_csv(path := tmp_path / "x.csv", index=False)
    rt.save(mod, tmp_path / "model")
    assert rt.predict(rt.load(tmp_path / "model"), path).tolist() == pytest.approx(
        [10, 20, 30, 40, 50]
    )
    assert "icu" not in repr(mod.expected)
