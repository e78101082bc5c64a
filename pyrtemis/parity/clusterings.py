"""A clustering, repeated in R from the same seed."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.base_r.random import Stream
from pyrtemis.clustering.base import Clustering
from pyrtemis.clustering.centers import Centers, HardCenters
from pyrtemis.clustering.fuzzy import RATE, RELTOL, FuzzyCenters
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.options import integer
from pyrtemis.files.configs.verbs import config_to_json
from pyrtemis.parity.exchange import Parts, Place, table_json
from pyrtemis.parity.job import EXACT, FITTED, STOPPED, Known, RJob, not_the_same, text_part

_TOLERANCES: dict[str, float | None] = {
    "centers": FITTED,
    "memberships": FITTED,
    "clusters": EXACT,
    "later draws": EXACT,
    "printed text": EXACT,
}


def clustering_job(fit: Clustering, frame: pd.DataFrame, seed: int | None) -> RJob:
    x, found = fit.config.read(frame), fit.clust
    if fit.data_fingerprint != fit.data_fingerprint.of(x.names, x.numbers):
        raise not_the_same("x", "its numbers are not those that were clustered")
    seed, given = integer()("seed", 1 if seed is None else seed), seed
    again, labels = fit.config.fit(x, stream := Stream(seed))
    parts: Parts = {Place("clusters", "", "labels"): pd.Series(labels, dtype=float)}
    if isinstance(found, Centers):
        if given is None or not np.array_equal(found.points, again["points"]):
            raise ConfigError(
                f"R must draw the same starting centres, which seed={given} does not give. Pass "
                "as seed what r.set_seed() was given just before cluster()."
            )
        parts |= _columns("centers", found.centers)
        parts[Place("later draws", "", "runif")] = pd.Series(stream.runif(1))
    if isinstance(found, FuzzyCenters):
        shares = pd.DataFrame(found.memberships(x.numbers).T, columns=found.labels)
        parts |= _columns("memberships", shares)
    # R is given only the features, and the rate that it would otherwise take for 0.
    unset = fit.config.options().get("method") == "ufcl" and fit.config["rate_par"] is None
    config = fit.config.with_options(
        {("features",): None} | ({("rate_par",): RATE} if unset else {})
    )
    shown = evolve(fit, config=config, clusters=pd.Series(labels))
    title, _, *lines = str(shown).partition("\n  cluster_config:")[0].split("\n")
    parts |= text_part("", "\n".join([title, *lines]))
    request = {
        "package": "rtemis",
        "job": "cluster",
        "x": table_json(x),
        "config": config_to_json(config),
        "seed": seed,
    }
    notes = [f"R was given rate_par={RATE}, without which it moves no centre."] * unset
    return RJob(request, parts, _TOLERANCES, list(_known(shown, x.numbers)), notes)


def _columns(stage: str, table: pd.DataFrame) -> Parts:
    return {Place(stage, "", str(name)): pd.Series(each.to_numpy()) for name, each in table.items()}


def _known(fit: Clustering, block: Floats) -> Iterator[Known]:
    found, options = fit.clust, fit.config.options()
    if len(block) == 1:
        yield Known("One feature can be clustered here, and not in R.", (STOPPED,))
    if fit.k != options.get("k", len(np.unique(fit["clusters"]))):
        yield Known("k counts neither noise nor a dropped centre here.", ("printed text",))
    if options.get("approx") or options.get("search") == "dist":
        yield Known("DBSCAN's search is always the same, exact one here.", ("clusters", STOPPED))
    if fit.algorithm == "KMeans" and fit.config.manhattan:
        yield Known("Manhattan KMeans takes medians here, and one place higher in R.", ("centers",))
    if isinstance(found, HardCenters) and found.near_ties(block):
        yield Known(
            "A row goes to its nearest centre here. R chooses at random among those within 1e-5 "
            "of its largest distance.",
            ("clusters",),
        )
    if isinstance(found, FuzzyCenters):
        if found.withinerror < options["control"].get("reltol", RELTOL):
            yield Known("CMeans stops early in R if its objective is below reltol.", ("centers",))
        if options["method"] == "ufcl" and found.iter < options["max_iter"]:
            yield Known(
                "Memberships are those of the final centres here. If ufcl stops early in R, they "
                "are those of each row's last turn.",
                ("memberships",),
            )
