"""Use finer bins where a quick trial shows that the classes differ in weak, narrow lines."""

import numpy as np
from msgspec.structs import replace

from orelight.arrays import Mask
from orelight_ground.library import Library
from orelight_ground.recipe import Recipe
from orelight_ground.training.candidates import Candidate
from orelight_ground.training.classifiers import Fitter
from orelight_ground.training.examples import make_examples
from orelight_ground.training.folds import grouped_folds, thinned
from orelight_ground.training.screening import plan_binning, screen

_TRIAL_FRAMES = 3000
_MIN_GAINED = 0.03  # of the held-out frames; finer bins make every verdict slower
_SIGNIFICANT = 2.5  # standard deviations of a tie


def settle_resolution(library: Library, recipe: Recipe, seed: int) -> Recipe:
    """The recipe, with `finer_bins` in place of `max_bins` if that is clearly more accurate."""
    if recipe.bins.finer_bins is None:
        return recipe
    finer = replace(recipe, bins=replace(recipe.bins, max_bins=recipe.bins.finer_bins))
    pixels = len(library.wavelength_nm)
    if plan_binning(pixels, finer.bins) == plan_binning(pixels, recipe.bins):
        return recipe
    labels = np.unique(library.labels, return_inverse=True)[1]
    some = library.take(thinned(np.arange(len(library)), labels, _TRIAL_FRAMES))
    held = grouped_folds(some.labels, some.groups, 3, seed, some.named).of_frame == 0
    needed = max(_MIN_GAINED * held.sum(), _SIGNIFICANT**2)
    wrong = _wrong(some, held, recipe, seed)
    if wrong.sum() < needed:
        return recipe
    still_wrong = _wrong(some, held, finer, seed)
    gained, changed = wrong.sum() - still_wrong.sum(), (wrong != still_wrong).sum()
    return finer if gained >= max(needed, _SIGNIFICANT * changed**0.5) else recipe


def _wrong(library: Library, held: Mask, recipe: Recipe, seed: int) -> Mask:
    """Which usable held-out frames the simplest candidate gets wrong."""
    screened = screen(library, recipe)
    classes, labels = np.unique(library.labels[screened.rows], return_inverse=True)
    # A class whose only usable frames are held out has to be trained on after all.
    tested = held[screened.rows] & np.isin(labels, labels[~held[screened.rows]])
    wrong = np.zeros(len(library), dtype=bool)
    if len(classes) > 1 and tested.any():
        examples = make_examples(screened, labels, len(classes), recipe, seed)
        fitter = Fitter(examples, np.flatnonzero(~tested), len(classes), recipe, seed)
        classifier = fitter.fit(Candidate("logistic", min(recipe.selection.features), 0.01))
        found = classifier.head.predict(classifier.inputs(examples.features[tested])[0])
        wrong[screened.rows[tested]] = found != labels[tested]
    return wrong
