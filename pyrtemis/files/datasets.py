"""Public data sets, fetched from their publishers and checked against their checksums."""

import os
from hashlib import sha256
from pathlib import Path

import pandas as pd

from pyrtemis.core.errors import FileError

_FILE = "heart_failure_clinical_records_dataset.csv"
_URL = f"https://archive.ics.uci.edu/ml/machine-learning-databases/00519/{_FILE}"
_SHA256 = "9c73cea7468ff5d517801ec050fe9993da5912fce4b56f296f8df3b38dd75912"
_TIMEOUT_SECONDS = (3, 30)
"""To connect, and to wait for data. The first is short, so that a lack of network shows at once."""

_FOLLOW_UP_DAYS = 60
_YES_NO_COLUMNS = ("anaemia", "diabetes", "high_blood_pressure", "smoking", "death")


def read_heart_failure() -> pd.DataFrame:
    """290 patients with heart failure: 11 features, and `death` (`No`, `Yes`) within 60 days.

    Of the 299 patients in the publisher's file, the 9 who left the study alive by day 60 are
    dropped. `platelets` is in thousands per microlitre, and columns of 0 and 1 become factors.

    The file is read from the folder that the environment variable `PYRTEMIS_DATA` names. If that
    is not set, it is downloaded once, into your cache folder.

    The data were collected by Ahmad, Munir, Bhatti, Aftab and Raza (2017), and prepared by Chicco
    and Jurman (2020) for the UCI Machine Learning Repository (doi 10.24432/C5Z89R, CC BY 4.0).
    """
    folder = os.environ.get("PYRTEMIS_DATA")
    x = pd.read_csv(_checked(Path(folder).expanduser() / _FILE) if folder else _download())
    died, followed = x.pop("DEATH_EVENT") == 1, x.pop("time") > _FOLLOW_UP_DAYS
    x["death"] = (died & ~followed).astype(int)
    x["platelets"] /= 1000
    x["sex"] = pd.Categorical.from_codes(x["sex"], pd.Index(["Female", "Male"]))
    for name in _YES_NO_COLUMNS:
        x[name] = pd.Categorical.from_codes(x[name], pd.Index(["No", "Yes"]))
    return x[died | followed].reset_index(drop=True)


def _checked(path: Path) -> Path:
    if not path.is_file():
        raise FileError(
            f"PYRTEMIS_DATA names the folder {path.parent}, which does not hold {_FILE}. "
            f"Save {_URL} there, or unset PYRTEMIS_DATA to have it downloaded."
        )
    if sha256(path.read_bytes()).hexdigest() != _SHA256:
        raise FileError(
            f"{path} is not the publisher's file: its checksum differs. Replace it with {_URL}, "
            "without saving it from a spreadsheet."
        )
    return path


def _download() -> Path:
    import pooch

    cache = pooch.os_cache("pyrtemis")
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    by_hand = f"Put {_FILE} in {cache}, or in a folder that you name in PYRTEMIS_DATA."
    try:
        return Path(pooch.retrieve(_URL, _SHA256, _FILE, cache, downloader=downloader))
    except OSError as error:
        raise FileError(
            f"Could not download {_URL} ({type(error).__name__}). Get it another way. {by_hand}"
        ) from None
    except ValueError:
        raise FileError(
            f"What came from {_URL} is not the publisher's file: its checksum differs. A proxy or "
            f"login page may have answered instead. Get it another way. {by_hand}"
        ) from None
