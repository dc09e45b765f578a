import numpy as np
import pytest

import bayesreg as br

CLEAN = "a,b,y,e,limit\n1,5,2.5,0.1,0\n2,3,4.5,,1\n3,4,7.0,0.3,0\n"


def read(tmp_path, text, **keywords):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return br.read(path, **{"x": "a", "y": "y", "y_err": "e", "upper": "limit"} | keywords)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.upper(),
        CLEAN + ",,,,\n",
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",0\n", ",False\n").replace(",1\n", ",TRUE\n"),
    ],
)
def test_forms_of_one_table(tmp_path, text):
    data = read(tmp_path, text)
    assert (data.x_names, data.y_name) == (("a",), "y")
    expected = [[1, 2, 3], [2.5, 4.5, 7], [0.1, 0, 0.3], [0, 1, 0]]
    np.testing.assert_array_equal([data.x, data.y, data.y_err, data.upper], expected)


def test_several_predictors_and_constants(tmp_path):
    data = read(tmp_path, CLEAN, x=["b", "a"], x_err=["0.5", "a"], y_err=0.2)
    assert data.x.tolist() == [[5, 1], [3, 2], [4, 3]]
    assert data.x_err.tolist() == [[0.5, 1], [0.5, 2], [0.5, 3]]
    assert data.y_err.tolist() == [0.2] * 3


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        (CLEAN, {"y": "z"}, "y names the column 'z'.*'a', 'b', 'y'"),
        (CLEAN, {"upper": None}, r"y_err \(column 'e'\) is missing.*row 2"),
        (CLEAN, {"x": ["a", "b"], "x_err": ["a"]}, "one entry for each of the 2"),
        (CLEAN.replace("b", "y"), {}, "has 2 of that name"),
        (CLEAN.replace("2.5", "2,5"), {}, "not a UTF-8 CSV table"),
        (CLEAN.replace("7.0", "7,0"), {}, "line 4"),
        (CLEAN.replace("4.5", "<4.5"), {}, "'<4.5' in row 2"),
        (CLEAN + "NaN,NaN,NaN,NaN,NaN\n", {}, "missing.*row 4"),
        (CLEAN.replace(",", ";").replace(".", ","), {}, "'2,5' in row 1"),
        (CLEAN.encode("utf-16"), {}, "not a UTF-8"),
        ("", {}, "not a UTF-8 CSV table"),
    ],
)
def test_bad_tables(tmp_path, text, keywords, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, **keywords)
