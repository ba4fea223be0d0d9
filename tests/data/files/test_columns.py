"""What a column's text is taken for: numbers, dates, codes or labels; or why it is refused."""

import numpy as np
import pandas as pd
import pytest

from tabtree.data.columns.type_inference import with_inferred_types
from tabtree.data.files.targets import looks_like_classes
from tabtree.errors import InputError
from tests.data.files.helpers import for_fit, with_column, written

DAY = 86_400


def read(tmp_path, cells, **options):
    """Returns the column as a file gives it, after checking that Python agrees."""
    column = for_fit(written(tmp_path, with_column(cells * 2, "\t")), **options).inputs["v"]
    if not options:
        assert (
            with_inferred_types(pd.DataFrame({"v": cells * 2}))["v"].dtype.kind == column.dtype.kind
        )
    return column[: len(cells)]


NUMBERS = [
    {"63kg": 63, "70.5 kg": 70.5, "500g": 0.5, "0": 0},
    {"23°C": 23, "-4°C": -4, "−0,5 °C": -0.5},
    {"15 months": 15, "1 month": 1, "2 years": 24},
    {"$56.7M": 56.7e6, "$850K": 850e3, "-$1.2bn": -1.2e9, "$900": 900, "-": np.nan},
    {"1.2M": 1.2e6, "850k": 850e3, "12": 12, "3 million": 3e6},
    {"€1.5m": 1.5e6, "200k €": 2e5, "300 EUR": 300},
    {"2.440 €": 2440, "950 €": 950, "12.001 €": 12001},
    {"1,250": 1250, "950": 950},
    {"$1,234": 1234, "$12,001": 12001},
    {"1.234": 1.234, "950": 950, "2.125": 2.125},
    {"12.340": 12.34, "0": 0, "-999": -999},
    {"1'234.50": 1234.5, "12.-": 12},
    {"Rs. 1,23,456": 123456, "Rs.500": 500},
    {"R$ 1.234,56": 1234.56, "R$ (5,00)": -5},
    {"85 m²": 85, "120 m2": 120},
    {"6.5 l/100km": 6.5, "12 l/100km": 12},
    {"1,200 sq ft": 1200, "950 sq ft": 950},
    {"5.4 mmol/L": 5.4, "12 mmol/L": 12},
    {"10,000+": 10000, "500+": 500},
    {"1st": 1, "22nd": 22, "13th": 13},
    {"2h 30m": 2.5, "45m": 0.75, "1h": 1},
    {"5'6\"": 5.5, "6'0\"": 6},
    {"12:30": 45000, "9:05": 32700, "-1:30": -5400},
    {"25:00:30": 90030, "1:23.5": 83.5},
    {"8h30": 8.5, "14 h 15": 14.25, "9h": 9},
    {"PT1H30M": 90, "PT45M": 45, "PT4M30S": 4.5, "P1DT2H": 1560},
    {"%12,5": 0.125, "%3": 0.03},
    {"1 299:-": 1299, "79:-": 79},
    {"12 µg/L": 12, "7 ug/L": 7},
    {"2.5": 2.5, "..": np.nan, ":": np.nan, "…": np.nan, r"\N": np.nan},
    {"7/10": 7, "8.5/10": 8.5},
    {"US$ 2bn": 2e9, "USD 5M": 5e6},
    {"-1 days +23:00:00": -3600, "2 days": 2 * DAY},
    {"2": 2, "2.0": 2, "2.5": 2.5, "１２": 12},
    {"1700000000123456789": 1.700000000123456789e18, "1700000005000000000": 1.700000005e18},
]


@pytest.mark.parametrize("cells", NUMBERS, ids=lambda cells: next(iter(cells)))
def test_quantities_are_numbers_in_one_unit(cells, tmp_path):
    np.testing.assert_allclose(read(tmp_path, list(cells)), list(cells.values()), 1e-12)


DATES = {
    "2023-01-14": [
        *("14.01.23", "14.1.2023", "14-01-23", "1/14/23", "14JAN2023", "14-Jan-23", "2023.1.14"),
        *("Jan 14, 2023", "Saturday, January 14th 2023", "14. Januar 2023", "14 janv. 2023"),
        *("14 de enero de 2023", "2023年1月14日", "2023-Jan-14"),
        *("Sa, 14.01.2023", "samedi 14 janvier 2023", "sáb. 14 ene 2023"),
    ],
    "2023-04-01": ["2023-04", "2023/4", "04/2023", "04.2023", "Apr-23", "April 2023", "2023Q2"],
    "2023-03-01": ["2023M03", "2023m3", "Mar 1 2023", "mar 2023"],
    "2023-03-14": ["mar, 14/03/2023", "mardi 14 mars 2023"],
    "2023-01-14 14:00": [
        *("2023-01-14 09:00:00 EST", "14.01.2023 15:00 CET", "1/14/2023 2:00 PM"),
        *("14JAN2023:14:00:00", "14/Jan/2023:15:00:00 +0100", "2023-01-14T19:30+05:30"),
        *(
            "Sat Jan 14 06:00:00 PST 2023",
            "Sat, 14 Jan 2023 14:00:00 GMT",
            "2023-01-14 16:00 UTC+2",
        ),
        *("Jan 14, 2023 at 2:00 pm", "1/14/2023, 2:00\u202fPM", "14/01/2023 2:00:00 p. m."),
        *("14.1.2023 14.00", "14-JAN-23 02.00.00.000000 PM", "14.01.2023 14:00 Uhr"),
    ],
    "2023-01-09": ["2023-W02", "20230109T0000"],
    "1970-01-01 14:30": ["2:30 PM"],
}


@pytest.mark.parametrize(("date", "cell"), [(d, cell) for d in DATES for cell in DATES[d]])
def test_dates(date, cell, tmp_path):
    assert read(tmp_path, [cell, "n/a"]).tolist() == [pd.Timestamp(date), pd.NaT]


def test_placeholders_do_not_turn_dates_into_categories(tmp_path):
    column = read(tmp_path, ["2023-01-14", "9999-12-31", "0000-00-00"])
    assert column.tolist() == [pd.Timestamp("2023-01-14"), pd.Timestamp("9999-12-31"), pd.NaT]


@pytest.mark.parametrize(
    "years", [(2020, 2023), (1970, 2023), range(1960, 1999), range(1928, 2006), range(2015, 2056)]
)
def test_two_digit_years_keep_their_order_whatever_todays_date(years, tmp_path):
    assert read(tmp_path, [f"25/03/{year % 100:02d}" for year in years]).dt.year.tolist() == [
        *years
    ]


CATEGORIES = [
    ["01234", "02139", "90210"],
    ["01234", "1234", "-1"],
    ["3.1", "3.10", "3.2"],
    ["250.0", "250.00", "041.1"],
    [f"8944100030012345678{n}" for n in range(3)],
    ["12345678901234567", "12345678901234568"],
    ["1", "2", "3", "4+"],
    ["Q1", "Q2"],
    [f"{110 + n}/{70 + n % 9}" for n in range(30)],
    ["Store 12", "Store 7"],
    ["18-24", "25-34", "65+"],
    ["1.2.10", "1.0.3", "2.1.11"],
    ["2010-11", "2011-12", "2012-13"],
    ["May", "June"],
    ["Paid 14.01.2023", "Due 14.01.2023"],
    ["0", "+", "++"],
    ["P1", "PT2"],
    ["Apr 23", "May 12"],
    ["$5", "€7"],
    [f"{row}{seat}" for row in range(1, 15) for seat in "ABCDEF"],
    [f"{code}{n}" for n in range(10, 30) for code in ("", "V", "E")],
    ["V56", "E909.1", *map(str, range(400, 440))],
]


@pytest.mark.parametrize("cells", CATEGORIES, ids=lambda cells: cells[0])
def test_codes_are_categories_and_stay_apart(cells, tmp_path):
    assert read(tmp_path, cells).tolist() == cells


AGES = [str(age) for age in range(20, 40)]
REFUSED = {
    "'unknown', which is not a number .* --missing .* --categorical": AGES + ["unknown"] * 15,
    "'<5', which is not a number": [*AGES, "<5"],
    r"'€\d+', which is not a number in '\$'": [f"${n}" for n in AGES] + ["€5"] * 15,
    "'74°F', which is not a number in '°c'": [f"{n}°C" for n in AGES] + ["74°F"],
    "'175', which is not a number in 'm'": [f"1.{n}m" for n in AGES] + ["175"],
    "'0.5', which is not a number in '%'": [f"{n}%" for n in AGES] + ["0.5"],
    "'1.459 €', which can be read in two ways. Give --decimal": ["1.459 €", "1.520 €"],
    "'1.250', which can be read in two ways. Give --decimal": ["1.250", "2", "3.125"],
    "'1:02:10', which is not a number in 'h:mm'": [f"{n}:30" for n in AGES] + ["1:02:10"],
    "Berlin', which is not a date, with a known time zone": ["2024-01-31 09:00 Europe/Berlin"],
    "'never', which is not a date": ["2024-01-31", "never"],
    "XYZT', which is not a date, with a known time zone": ["2024-01-31 09:00 XYZT"],
    "'1/14/2023', which is not a date": ["14/1/2023", "15/1/2023", "1/14/2023"],
    "Give --first-year": [f"25/03/{year:02d}" for year in range(100)],
    "'20.1', and elsewhere '20.10'.* --numeric or --categorical": (
        ["20.10"] + [f"{n}.{k}" for n in AGES for k in (1, 2)] * 3
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_column_with_two_readings_is_refused_by_name(message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, REFUSED[message])
    with pytest.raises(InputError, match="'v'"):
        with_inferred_types(pd.DataFrame({"v": REFUSED[message]}))
    assert read(tmp_path, REFUSED[message], choices={"categorical": ["v"]}).dtype == "category"


def test_numeric_reads_codes_as_numbers(tmp_path):
    assert read(tmp_path, ["007", "3.10"], choices={"numeric": ["v"]}).tolist() == [7, 3.1]


def test_values_that_repeat_are_no_identifiers(tmp_path):
    shops = [f"shop {n}" for n in [*range(60), *range(30)]]
    assert for_fit(written(tmp_path, with_column(shops))).inputs["v"].nunique() == 60


@pytest.mark.parametrize(
    "labels",
    [
        *(["1,5", "2,5"], ["1E5", "2E5"], ["+1", "-1"], ["0.50", "1.50"], ["1.0", "0.0"]),
        *(["3G", "4G", "5G"], ["1st", "2nd", "3rd"], ["10%", "25%", "50%"], ["01", "02", "03"]),
        *(["2022-05", "2022-06", "2022-07"], ["true", "false"], ["-3", "4", "12"], ["NA", "EU"]),
    ],
    ids=str,
)
def test_labels_come_back_as_the_file_spelled_them(labels, tmp_path):
    loaded = for_fit(written(tmp_path, with_column(labels * 8, "\t")), "v")
    assert list(map(str, loaded.targets.tolist())) == labels * 8


@pytest.mark.parametrize("seed", range(5))
def test_counts_are_regression_targets_and_class_numbers_are_not(seed):
    generator = np.random.default_rng(seed)
    for mean in (0.1, 0.5, 2):
        counts = generator.poisson(mean, 1000)
        assert not looks_like_classes(counts)
    assert not looks_like_classes(counts * (generator.random(1000) < 0.3))
    assert not looks_like_classes(1 + generator.poisson(1, 1000))
    assert looks_like_classes(generator.poisson(0.5, 1000), "Class")
    for shares in ([0.1] * 10, [0.6, 0.3, 0.1], [0.3, 0.05, 0.45, 0.2]):
        for first in (0, 1):
            assert looks_like_classes(first + generator.choice(len(shares), 1000, p=shares))
