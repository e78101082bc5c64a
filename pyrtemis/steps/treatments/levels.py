"""The design of a categorical column: indicators, hash buckets, and codes for each level."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats
from pyrtemis.data.limits import check_cells
from pyrtemis.linear.one_variable import Points
from pyrtemis.steps.treatments.curves import coder_scores
from pyrtemis.steps.treatments.impacts import LevelSums, deviation_codes, ratio
from pyrtemis.steps.treatments.readers import BucketReader, LevelReader, key_of
from pyrtemis.steps.treatments.recipe import CustomCoder
from pyrtemis.steps.treatments.rounding import flattened
from pyrtemis.steps.treatments.samples import FitRows, Tally
from pyrtemis.steps.treatments.sources import Candidate, ColumnCodes
from pyrtemis.steps.treatments.suppression import level_p_values
from pyrtemis.steps.treatments.variables import Indicator, Lookup, Variable

_LEAST_RANKED = 5


@frozen(eq=False)
class SlotSource(ColumnCodes):
    """A column whose rows fall in slots. All that it learns comes from sums over each slot."""

    reader: LevelReader | BucketReader

    @cached_property
    def tallies(self) -> list[Tally]:
        """One for each fit."""
        n_slots = self.reader.n_slots
        return [sample.tally(sample.pick(self.values), n_slots) for sample in self.fitting.samples]

    @cached_property
    def weight(self) -> Floats:
        """By fit and slot."""
        return np.array([tally.weight for tally in self.tallies])

    @cached_property
    def _held_out(self) -> Tally:
        """Sums over the rows that each fit holds out, laid out as `Lookup.learned` is."""
        sample = self.fitting.samples[0]
        cells = self.values + self.fitting.fold_of_row * self.reader.n_slots
        return sample.tally(sample.pick(cells), self.weight.size)

    def varies_out_of_fold(self, variable: Variable) -> bool:
        if not isinstance(variable.coder, Lookup):
            return True
        codes = self.held_out_points(variable, variable.response or 0).x
        return bool(codes.min() < codes.max())

    def points(self, variable: Variable, response: int, fit: int) -> Points:
        coder, tally = variable.coder, self.tallies[fit]
        if isinstance(coder, Indicator):
            return tally.flag_points(coder.slot, response)
        assert isinstance(coder, Lookup)
        if variable.code == "lev":
            return tally.flag_points(coder.learned[fit] > 0, response)
        return tally.points(coder.learned[fit], response)

    def held_out_points(self, variable: Variable, response: int) -> Points:
        if isinstance(variable.coder, Lookup):
            return self._held_out.points(variable.coder.learned.ravel(), response)
        return self.points(variable, response, 0)

    def _check_width(self, n_indicators: int) -> None:
        check_cells("treated table", len(self.values), {self.name: n_indicators})


@frozen(eq=False)
class BucketSource(SlotSource):
    def candidates(self) -> Iterator[Candidate]:
        filled = self.weight > 0
        self._check_width(n_filled := int(filled[0].sum()))
        for slot in np.flatnonzero(filled[0]).tolist() if n_filled > 1 else ():
            yield self._candidate("hash", f"_hash_{slot}", Indicator(slot), filled[:, slot])


@frozen(eq=False)
class LevelSource(SlotSource):
    """Levels of little weight are pooled into `rare`, whose own slot is that of unseen labels."""

    reader: LevelReader

    def candidates(self) -> Iterator[Candidate]:
        if self._n_levels[0] < 2:
            return
        recipe, whole = self.fitting.recipe, self.fitting.samples[0]
        responses, in_all = range(len(whole.responses)), np.ones(len(self.weight), dtype=bool)
        for custom in recipe.custom:
            for response in responses or [None]:
                fits = [self._custom(custom, sample, response) for sample in self.fitting.samples]
                codes, sizes = map(np.array, zip(*fits, strict=True))
                yield from self._lookup(custom.code, codes, in_all, response, sizes[:, None])

        # Indicators say all that there is to say of two levels.
        wanted = (self._n_levels > 2) | ~self.indicated.any(axis=1)
        wanted[0] &= not self._is_nearly_binary()
        if wanted[0] and "catP" in recipe.codes:
            weight = np.where(self.weight > 0, self.weight, 0.5)
            codes = flattened(weight / self._all_weight, self.weight > 0, 1.0)
            yield from self._lookup("catP", codes, wanted & self._varies(codes), None)
        for response in responses if wanted[0] or recipe.per_class else ():
            yield from self._impact(response)
            if not whole.binary and "catD" in recipe.codes:
                codes = deviation_codes(self._moments[response], self._usable[response])
                yield from self._lookup("catD", codes, in_all, response, self._outcome_size)
        if "rank" in recipe.codes:
            yield from self.ranks()
        yield from self.indicators(self.indicated[0])

    def impacts(self) -> Iterator[Candidate]:
        for response in range(len(self._moments)):
            yield from self._impact(response)

    def coded_out_of_fold(self) -> Bools:
        """The levels that some fold holds out and has learned of. Others are in one fold alone."""
        held_out = self._held_out.weight.reshape(self.weight.shape) > 0
        return np.asarray((held_out & (self.weight > 0)).any(axis=0))

    def tells_folds(self, impact: Variable) -> bool:
        """Whether a code owes half its fit out of fold to differences between the folds' means."""
        assert isinstance(impact.coder, Lookup)
        codes, response = impact.coder.learned, impact.response or 0
        weight = self._held_out.weight.reshape(codes.shape)
        total = self._held_out.totals[response].reshape(codes.shape)
        excess = total - self.fitting.samples[0].means[response] * weight
        between = ratio((codes * weight).sum(axis=1), weight.sum(axis=1)) @ excess.sum(axis=1)
        return bool(2 * between > np.vdot(codes, excess))

    def ranks(self) -> Iterator[Candidate]:
        """1 for the commonest level, and so on. It uses no outcome, so all fits share it.

        Small levels share the last rank with unseen ones, or it would number an identifier's rows.
        """
        rows = np.rint(self.weight[0] / self.fitting.samples[0].row_weight)
        ranked = self.by_frequency((rows >= _LEAST_RANKED) & ~self._pooled[0])
        codes = np.full(self.weight.shape, len(ranked) + 1.0)
        codes[:, ranked] = np.arange(1, len(ranked) + 1)
        if self._varies(codes[:1])[0]:
            yield self._candidate("rank", "_rank", Lookup(codes), np.ones(len(codes), dtype=bool))

    def indicators(self, chosen: Bools, *, alone: bool = False) -> Iterator[Candidate]:
        """Where they stand `alone`, all zeros mean a known level, so unseen ones get the mean."""
        slots, rare = np.flatnonzero(chosen).tolist(), self.reader.n_slots - 1
        self._check_width(len(slots))
        unseen = np.flatnonzero(self.shares == 0).tolist() if alone else []
        if rare not in unseen:  # They have joined the pooled levels.
            unseen = []
        for key, slot in sorted((self._key(slot), slot) for slot in slots):
            indicator = Indicator(slot, tuple(unseen), float(self.shares[slot]))
            coder = Lookup(self._pooled.astype(float)) if slot == rare else indicator
            if slot != rare or not self._pooled[0].all():
                built = self.indicated[:, slot] | self.fitting.recipe.decide_once
                yield self._candidate("lev", f"_lev_{key}", coder, built)

    def by_frequency(self, chosen: Bools) -> list[int]:
        """The chosen slots, commonest first. Ties go by label, which no dtype reorders."""
        shares = self.shares
        return sorted(np.flatnonzero(chosen).tolist(), key=lambda s: (-shares[s], self._key(s)))

    @cached_property
    def shares(self) -> Floats:
        """Each slot's share of all rows, with that of the pooled levels in `rare`."""
        weight = np.where(self._pooled[0], 0, self.weight[0])
        weight[-1] = self.weight[0] @ self._pooled[0]
        shares: Floats = weight / self._all_weight[0]
        return shares

    def _key(self, slot: int) -> str:
        return "rare" if slot == self.reader.n_slots - 1 else key_of(self.reader.label(slot))

    def _is_nearly_binary(self) -> bool:
        """Whether indicators cover the column, but for a few rows.

        Its codes would then differ from the indicators by little more than the folds' noise. A
        linear model gives such a difference a huge coefficient, and wild results for those rows.
        """
        weight = self.weight[0]
        minor = max(1 - np.partition(weight, -2)[-2:].sum() / weight.sum(), 0)
        return bool(minor < self.fitting.recipe.minor_fraction and self.indicated[0].any())

    def _impact(self, response: int) -> Iterator[Candidate]:
        recipe = self.fitting.recipe
        if (code := "catB" if self.fitting.samples[0].binary else "catN") in recipe.codes:
            codes = np.where(
                self._usable[response], recipe.impact.codes(self._moments[response]), 0
            )
            if self._rises(codes, response):
                in_all = np.ones(len(codes), dtype=bool)
                yield from self._lookup(code, codes, in_all, response, self._outcome_size)

    def _lookup(
        self,
        code: str,
        codes: Floats,
        built: Bools,
        response: int | None,
        size: Floats | float = 1.0,
    ) -> Iterator[Candidate]:
        """The code, if it varies by more than the rounding error of numbers of this `size`."""
        codes = flattened(codes, self.weight > 0, size)
        if self._varies(codes[:1])[0]:
            if len(codes) > 1:
                held_out = self._held_out.weight[None, codes.shape[1] :] > 0
                in_folds = flattened(codes[1:].reshape(1, -1), held_out, float(np.min(size)))
                codes[1:] = in_folds.reshape(-1, codes.shape[1])
            n_levels = int(self._n_levels[0])
            yield self._candidate(code, f"_{code}", Lookup(codes), built, response, n_levels)

    def _varies(self, codes: Floats) -> Bools:
        """Whether each of the first fits gives its own rows more than one code."""
        seen = self.weight[: len(codes)] > 0
        first = codes[np.arange(len(codes)), seen.argmax(axis=1), None]
        varies: Bools = ((codes != first) & seen).any(axis=1)
        return varies

    def _rises(self, codes: Floats, response: int) -> bool:
        """Whether the outcome rises with a code. Heavy smoothing can reverse catB."""
        tally, mean = self.tallies[0], self.fitting.samples[0].means[response]
        return bool(codes[0] @ (tally.totals[response] - mean * tally.weight) > 0)

    @cached_property
    def _n_levels(self) -> Floats:
        counts: Floats = (self.weight > 0).sum(axis=1)
        return counts

    @cached_property
    def _all_weight(self) -> Floats:
        return np.array([[sample.mass] for sample in self.fitting.samples])

    @cached_property
    def _outcome_size(self) -> Floats | float:
        """By fit, the size of the centred outcome; 1 for a class."""
        if (levels := self._moments[0]).binary:
            return 1.0
        size: Floats = np.sqrt(levels.all_variance) + np.abs(levels.all_mean)
        return size

    @cached_property
    def _pooled(self) -> Bools:
        recipe, weight = self.fitting.recipe, self.weight
        counts = np.broadcast_to(weight[0], weight.shape) if recipe.decide_once else weight
        return counts <= recipe.rare_count

    def _pool(self, sums: Floats) -> Floats:
        """Give each pooled slot, and each that a fit has not seen, the sum over all of them."""
        if not self.fitting.recipe.rare_count:
            return sums
        pooled = self._pooled | (self.weight == 0)
        return np.where(pooled, (sums * pooled).sum(axis=1, keepdims=True), sums)

    @cached_property
    def indicated(self) -> Bools:
        """The slots that each fit gives an indicator."""
        recipe, weight = self.fitting.recipe, self._pool(self.weight)
        common = (weight > 0) & (weight / self._all_weight >= recipe.min_fraction)
        common[:, :-1] &= ~self._pooled[:, :-1]
        if recipe.rare_sig is not None and len(self._usable) == 1:
            common &= self._usable[0]
        indicated: Bools = common & (self._n_levels > 1)[:, None] & ("lev" in recipe.codes)
        return indicated

    @cached_property
    def _moments(self) -> list[LevelSums]:
        """For each response, the sums over each slot's level, or over `rare` if it is pooled."""
        samples, weight, moments = self.fitting.samples, self._pool(self.weight), []
        for response in range(len(samples[0].responses)):
            total = self._pool(np.array([tally.totals[response] for tally in self.tallies]))
            mean = ratio(total, weight)
            squares = total * (1 - mean) if samples[0].binary else self._squares(mean)
            overall = np.array([(s.means[response], s.squares[response]) for s in samples])
            all_mean, all_squares = overall.T[:, :, None]
            sums = weight, total, squares, self._all_weight, all_mean, all_squares
            part = ratio(self.weight, weight)
            moments.append(LevelSums(*sums, samples[0].binary, part, samples[0].row_weight))
        return moments

    def _squares(self, means: Floats) -> Floats:
        squares = []
        for sample, mean in zip(self.fitting.samples, means, strict=True):
            slots = sample.pick(self.values)
            deviations = sample.responses[0] - mean.take(slots)
            squares.append(np.bincount(slots, sample.weights * deviations**2, len(mean)))
        return self._pool(np.array(squares))

    @cached_property
    def _usable(self) -> list[Bools]:
        """For each response, the slots that have rows and that `rare_sig` does not suppress."""
        limit = self.fitting.recipe.rare_sig
        if limit is None or limit >= 1:
            return [levels.weight > 0 for levels in self._moments]
        n_rows = np.array([[len(sample.rows)] for sample in self.fitting.samples])
        are_counts, usable = self.fitting.recipe.weights_are_counts, []
        chance, slots = self.fitting.chance, self.fitting.samples[0].pick(self.values)
        effect = chance.cluster_effects(slots[None])[0] if chance else 1.0
        for response, levels in enumerate(self._moments):
            unit = self.fitting.unit(response) * effect
            p_values = level_p_values(
                levels, n_rows if are_counts else self._all_weight / unit, unit
            )
            usable.append((levels.weight > 0) & (p_values <= limit))
        return usable

    def _custom(
        self, coder: CustomCoder, sample: FitRows, response: int | None
    ) -> tuple[Floats, float]:
        """Each level's mean score, and the scores' size. Unseen levels get their weighted mean."""
        slots, n_slots = sample.pick(self.values), self.reader.n_slots
        keys = np.array([key_of(self.reader.label(slot)) for slot in range(n_slots - 1)], object)
        given = coder_scores(
            coder, self.name, keys.take(slots), sample.outcome(response), sample.weights
        )
        scores = np.zeros(len(slots)) if given is None else np.asarray(given)
        mean, counts = np.average(scores, weights=sample.weights), np.bincount(slots, None, n_slots)
        codes = np.where(counts, ratio(np.bincount(slots, scores, n_slots), counts), mean)
        return codes - mean if coder.center else codes, float(np.abs(scores, dtype=float).max())
