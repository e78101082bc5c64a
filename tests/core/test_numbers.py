import pytest

from pyrtemis.core.numbers import as_character, dd_sci


@pytest.mark.parametrize(
    ("value", "decimals", "text"),
    [
        (0.006, 3, "0.006"),
        (0.0051, 3, "0.005"),
        (0.005, 3, "5e-03"),
        (0.0038, 3, "3.8e-03"),
        (0.8625, 3, "0.863"),
        (0.0, 3, "0.000"),
        (100000.0, 2, "1e+05"),
        (27463.2, 2, "27463.20"),
        (123456.789, 2, "123456.79"),
        (1234567.0, 2, "1.2e+06"),
        (-2.5, 2, "-2.50"),
        (float("nan"), 2, "NA"),
    ],
)
def test_numbers_print_as_in_rtemis(value, decimals, text):
    assert dd_sci(value, decimals) == text


@pytest.mark.parametrize(
    ("value", "text"), [(2.0, "2"), (0.1 + 0.2, "0.3"), (1e5, "1e+05"), (1e-4, "1e-04")]
)
def test_doubles_become_text_as_in_r(value, text):
    assert as_character(value) == text
