"""Holidays, by their names in R's timeDate, as pandas calendar rules."""

from collections.abc import Mapping
from functools import cache

import pandas as pd
from attrs import field, frozen
from pandas.tseries.holiday import Holiday
from pandas.tseries.offsets import Day, Easter, Week

YEARS = range(1680, 2260)
"""The years in which every supported pandas can apply a rule."""

_MONDAY, _TUESDAY, _THURSDAY, _SUNDAY = 0, 1, 3, 6


@frozen
class _Holiday:
    """A rule that holds from the year `since`, but for the years in which the day was `moved`."""

    holiday: Holiday
    since: int = YEARS.start
    moved: Mapping[int, str] = field(factory=dict)


def _on(month: int, day: int) -> Holiday:
    return Holiday("", month=month, day=day)


def _first(weekday: int, month: int, day: int) -> Holiday:
    """The first such weekday on or after a date. The third Monday is the first from the 15th."""
    return Holiday("", month=month, day=day, observance=Week(weekday=weekday).rollforward)


def _easter(days: int) -> Holiday:
    return Holiday("", month=1, day=1, offset=[Easter(), Day(days)])


_EVERY_YEAR = {
    "NewYearsDay SolemnityOfMary USNewYearsDay JPNewYearsDay JPGantan": _on(1, 1),
    "CHBerchtoldsDay JPBankHolidayJan2": _on(1, 2),
    "JPBankHolidayJan3": _on(1, 3),
    "Epiphany ITEpiphany": _on(1, 6),
    "USInaugurationDay": _on(1, 20),
    "PresentationOfLord": _on(2, 2),
    "JPNatFoundationDay JPKenkokuKinenNoHi": _on(2, 11),
    "USLincolnsBirthday": _on(2, 12),
    "USWashingtonsBirthday": _on(2, 22),
    "InternationalWomensDay": _on(3, 8),
    "Annunciation": _on(3, 25),
    "ITLiberationDay": _on(4, 25),
    "LaborDay": _on(5, 1),
    "JPConstitutionDay JPKenpouKinenBi": _on(5, 3),
    "JPNationHoliday JPKokuminNoKyujitu": _on(5, 4),
    "JPChildrensDay JPKodomoNoHi": _on(5, 5),
    "FRFetDeLaVictoire1945": _on(5, 8),
    "USDecorationMemorialDay": _on(5, 30),
    "CACanadaDay": _on(7, 1),
    "USIndependenceDay": _on(7, 4),
    "FRBastilleDay": _on(7, 14),
    "CHConfederationDay": _on(8, 1),
    "TransfigurationOfLord": _on(8, 6),
    "AssumptionOfMary FRAssumptionVirginMary ITAssumptionOfVirginMary": _on(8, 15),
    "BirthOfVirginMary": _on(9, 8),
    "CelebrationOfHolyCross": _on(9, 14),
    "MassOfArchangels": _on(9, 29),
    "DEGermanUnity": _on(10, 3),
    "AllSaints FRAllSaints ITAllSaints": _on(11, 1),
    "AllSouls": _on(11, 2),
    "JPNationalCultureDay JPBunkaNoHi": _on(11, 3),
    "USVeteransDay CaRemembranceDay FRArmisticeDay": _on(11, 11),
    "JPThanksgivingDay JPKinrouKanshaNoHi": _on(11, 23),
    "ITStAmrose": _on(12, 7),
    "ITImmaculateConception": _on(12, 8),
    "ChristmasEve DEChristmasEve": _on(12, 24),
    "ChristmasDay USChristmasDay": _on(12, 25),
    "BoxingDay": _on(12, 26),
    "DENewYearsEve JPBankHolidayDec31": _on(12, 31),
    "JPComingOfAgeDay JPSeijinNoHi": _first(_MONDAY, 1, 8),
    "USMLKingsBirthday": _first(_MONDAY, 1, 15),
    "USPresidentsDay": _first(_MONDAY, 2, 15),
    "USCPulaskisBirthday": _first(_MONDAY, 3, 1),
    "CAVictoriaDay": _first(_MONDAY, 5, 18),
    "USMemorialDay": _first(_MONDAY, 5, 25),
    "CACivicProvincialHoliday": _first(_MONDAY, 8, 1),
    "USLaborDay CALabourDay": _first(_MONDAY, 9, 1),
    "CHKnabenschiessen": _first(_MONDAY, 9, 8),
    "USColumbusDay CAThanksgivingDay": _first(_MONDAY, 10, 8),
    "USElectionDay": _first(_TUESDAY, 11, 2),
    "USThanksgivingDay": _first(_THURSDAY, 11, 22),
    "ChristTheKing": _first(_SUNDAY, 11, 20),
    "Advent1st": _first(_SUNDAY, 11, 27),
    "Advent2nd": _first(_SUNDAY, 12, 4),
    "Advent3rd": _first(_SUNDAY, 12, 11),
    "Advent4th": _first(_SUNDAY, 12, 18),
    "Septuagesima": _easter(-63),
    "Quinquagesima": _easter(-49),
    "AshWednesday": _easter(-46),
    "PalmSunday": _easter(-7),
    "GoodFriday USGoodFriday": _easter(-2),
    "Easter EasterSunday": _easter(0),
    "EasterMonday": _easter(1),
    "RogationSunday": _easter(35),
    "Ascension CHAscension DEAscension FRAscension": _easter(39),
    "Pentecost": _easter(49),
    "PentecostMonday": _easter(50),
    "TrinitySunday": _easter(56),
    "CorpusChristi DECorpusChristi": _easter(60),
}

# A holiday whose rule changed has its latest rule first.
_RULES: dict[str, tuple[_Holiday, ...]] = {
    **{name: (_Holiday(rule),) for names, rule in _EVERY_YEAR.items() for name in names.split()},
    "CAFamilyDay": (_Holiday(_first(_MONDAY, 2, 15), 2008),),
    "USJuneteenthNationalIndependenceDay": (_Holiday(_on(6, 19), 2021),),
    "JPMountainDay": (_Holiday(_on(8, 11), 2016, {2020: "08-10", 2021: "08-09"}),),
    "GBEarlyMayBankHoliday": (
        _Holiday(_first(_MONDAY, 5, 1), 1978, {1995: "05-08", 2020: "05-08"}),
    ),
    "GBSpringBankHoliday": (
        _Holiday(_first(_MONDAY, 5, 25), 1965, {2002: "06-03", 2012: "06-04", 2022: "06-02"}),
        _Holiday(_easter(50), 1871),
    ),
    "GBSummerBankHoliday": (
        _Holiday(_first(_MONDAY, 8, 25), 1965, {1968: "09-02", 1969: "09-01"}),
        _Holiday(_first(_MONDAY, 8, 1), 1871),
    ),
}
HOLIDAY_NAMES = tuple(sorted(_RULES))


@cache
def holiday_day(name: str, year: int) -> int | None:
    """A holiday's date in one of `YEARS`, in days since 1970, or None if it was not yet kept."""
    rule = next((rule for rule in _RULES[name] if year >= rule.since), None)
    if rule is None:
        return None
    if year in rule.moved:
        date = pd.Timestamp(f"{year}-{rule.moved[year]}")
    else:
        date = rule.holiday.dates(pd.Timestamp(year, 1, 1), pd.Timestamp(year, 12, 31))[0]
    return date.toordinal() - pd.Timestamp(0).toordinal()
