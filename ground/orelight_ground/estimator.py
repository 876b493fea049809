"""Orelight's training and its model, as a scikit-learn classifier."""

import warnings
from collections import Counter
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from orelight.arrays import Floats, Mask, Names
from orelight.errors import OrelightError
from orelight.verdict import fold_label
from orelight.verdicts import Verdicts
from orelight_ground.library import Library
from orelight_ground.library.library import first_spellings
from orelight_ground.recipe import Recipe, load_recipe
from orelight_ground.training import train

_ANY_COUNTS = {"dtype": "numeric", "ensure_all_finite": False}  # the quality check judges them


class OrelightClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains what `orelight train` does, on raw counts (frames x pixels) in firing order.

    Parameters
    ----------
    wavelength
        Each pixel's wavelength in nm. It may be left out for a DataFrame whose columns give them.
    recipe
        A shipped recipe's name, a TOML file or a `Recipe`.
    features
        How many features to select, in place of the numbers that the recipe tries.
    refused_label
        What `predict` gives for a frame that gets no label, such as a misfire. By default it gives
        the first class, since scikit-learn's metrics expect a class, and warns.
    random_state
        The seed. The same one gives the same model.

    Attributes
    ----------
    model_
        The `orelight.Model`. Its classes are the labels as text, and `model_.data` is its file.
    classes_
        The labels, sorted, and of the type that they were given in.
    wavelength_
        The axis of the training frames.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        wavelength: ArrayLike | None = None,
        *,
        recipe: str | Path | Recipe = "default",
        features: int | None = None,
        refused_label: object = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.wavelength = wavelength
        self.recipe = recipe
        self.features = features
        self.refused_label = refused_label
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` names each frame's specimen. Without it, each class is one run."""
        axis_nm = _columns_nm(X) if self.wavelength is None else np.array(self.wavelength, float)
        if axis_nm is None:
            raise OrelightError(
                "give each pixel's wavelength in nm: OrelightClassifier(wavelength=nm), or a "
                "DataFrame whose columns are the wavelengths."
            )
        counts, y = validate_data(self, X, y, **_ANY_COUNTS)
        check_classification_targets(y)
        if groups is not None:
            groups = column_or_1d(groups, input_name="groups")
            check_consistent_length(y, groups)
        classes, labels = np.unique(y, return_inverse=True)
        names = _class_names(classes)
        library = Library.from_arrays(counts, axis_nm, names[labels], groups)
        training = train(library, self._recipe(), self._seed())
        for warning in training.warnings:
            warnings.warn(warning, stacklevel=2)
        self.model_, self.classes_, self.wavelength_ = training.model, classes, axis_nm
        self._columns = [names.tolist().index(name) for name in training.model.classes]
        return self

    def classify_each(self, X: ArrayLike) -> Verdicts:
        """The whole verdict on each frame, which alone says whether its label can be trusted."""
        check_is_fitted(self, "model_")
        own_nm = _columns_nm(X) if self.wavelength is None else None
        counts = validate_data(self, X, reset=False, **_ANY_COUNTS)
        return self.model_.classify_each(counts, self.wavelength_ if own_nm is None else own_nm)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Calibrated, with a column for each of `classes_`. A refused frame's are all equal."""
        return self._probabilities(X)[0]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable class of each frame, even if its verdict is ambiguous or unknown."""
        probabilities, refused = self._probabilities(X)
        labels: NDArray[Any] = self.classes_[probabilities.argmax(axis=1)]
        if self.refused_label is not None:
            given = np.array(self.refused_label)
            alike = given.dtype.kind == labels.dtype.kind  # or numbers would be turned into text
            return np.where(refused, given, labels if alike else labels.astype(object))
        if refused.any():
            warnings.warn(
                f"{refused.sum():,} of {len(labels):,} frames got no label, and are given the "
                "first class. Set refused_label to mark them, or ask classify_each why.",
                stacklevel=2,
            )
        return labels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _probabilities(self, X: ArrayLike) -> tuple[Floats, Mask]:
        verdicts = self.classify_each(X)
        probabilities = np.zeros((len(verdicts), len(self.classes_)))
        probabilities[:, self._columns] = verdicts.probabilities
        refused = np.isnan(verdicts.probability)
        probabilities[refused] = 1 / len(self.classes_)
        return probabilities, refused

    def _recipe(self) -> Recipe:
        recipe = self.recipe if isinstance(self.recipe, Recipe) else load_recipe(self.recipe)
        if self.features is None:
            return recipe
        if not isinstance(self.features, Integral) or self.features < 1:
            raise OrelightError(f"features must be a whole number from 1, not {self.features!r}.")
        return replace(recipe, selection=replace(recipe.selection, features=[int(self.features)]))

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))


def _columns_nm(X: ArrayLike) -> Floats | None:
    """A DataFrame's column names as wavelengths, unless they are words or count from 0."""
    try:
        axis_nm = np.array(getattr(X, "columns", []), dtype=float)
    except ValueError:
        return None
    return axis_nm if len(axis_nm) and axis_nm.min() > 1 else None


def _class_names(classes: NDArray[Any]) -> Names:
    """The labels as text. To a model "Co" and "CO" are one class, so the second gets a number."""
    seen: Counter[str] = Counter()
    names = []
    for name in map(str, classes.tolist()):
        seen[key := fold_label(name)] += 1
        names.append(name if seen[key] == 1 else f"{name} ({seen[key]})")
    return first_spellings(np.array(names))
