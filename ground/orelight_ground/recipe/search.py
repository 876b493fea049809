"""The [compare] table of a recipe: what `orelight compare` tries, and on which splits.

The other tables are built from the same `Section` and number types.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

_MAX_STEPS = 1000

Count = Annotated[int, Meta(ge=1, le=100_000)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
MaxFeatures = Count | Annotated[float, Meta(gt=0, le=1)] | Literal["sqrt"]  # a count or a share
Fraction = Annotated[float, Meta(gt=0, lt=1)]
Selector = Literal["PCA", "VT", "RF-FS", "none"]
Scaling = Literal["unit_range", "unit_variance"]
_SOME = Meta(min_length=1)


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a recipe, in which a misspelt key is an error."""


class Steps(Section, frozen=True, rename={"first": "from", "last": "to"}):
    """A range of values, written as one entry of a list."""

    first: Count | Positive
    last: Count | Positive
    step: Count | Positive

    def __post_init__(self) -> None:
        if not 0 <= (self.last - self.first) / self.step <= _MAX_STEPS:
            raise ValueError(f"`from` must reach `to` in at most {_MAX_STEPS} steps")

    def values(self) -> list[float]:
        count = int((self.last - self.first) / self.step + 1e-9) + 1
        return [round(self.first + at * self.step, 12) for at in range(count)]


class CountSteps(Steps, frozen=True):
    first: Count
    last: Count
    step: Count


Counts = Annotated[list[Count | CountSteps], _SOME]
Positives = Annotated[list[Positive | Steps], _SOME]


class TreeGrid(Section, frozen=True):
    max_features: Annotated[list[MaxFeatures | CountSteps], _SOME]


class ForestGrid(TreeGrid, frozen=True):
    trees: Counts


class SvmGrid(Section, frozen=True):
    kernel: Annotated[list[Literal["linear", "poly", "rbf", "sigmoid"]], _SOME]
    c: Positives


class NuSvmGrid(Section, frozen=True):
    gamma: Positives
    nu: Positives


class NeighbourGrid(Section, frozen=True, kw_only=True):
    components: Counts | None = None
    exponent: Counts | None = None
    neighbours: Counts


class LogisticGrid(Section, frozen=True):
    penalty: Annotated[list[Literal["l1", "l2"]], _SOME]
    c: Positives


class SpreadGrid(Section, frozen=True):
    spread: Positives


class PerceptronGrid(Section, frozen=True):
    solver: Annotated[list[Literal["lbfgs", "sgd", "adam"]], _SOME]
    activation: Annotated[list[Literal["identity", "logistic", "tanh", "relu"]], _SOME]
    neurons: Counts


class Grids(Section, frozen=True):
    """The classifiers to try. The last setting varies fastest, so that fits can share work."""

    DT: TreeGrid | None = None
    RF: ForestGrid | None = None
    SVM: SvmGrid | None = None
    nu_SVM: NuSvmGrid | None = msgspec.field(default=None, name="nu-SVM")
    kNN: NeighbourGrid | None = None
    PNN: SpreadGrid | None = None
    GRNN: SpreadGrid | None = None
    MLP: PerceptronGrid | None = None
    LR: LogisticGrid | None = None

    def __post_init__(self) -> None:
        if not any(msgspec.structs.astuple(self)):
            raise ValueError("give a grid for at least one classifier")


class Search(Section, frozen=True, kw_only=True):
    """The papers' recipes explain each setting."""

    splits: Annotated[int, Meta(ge=1, le=100)] = 1
    grouped_splits: Annotated[int, Meta(ge=1, le=5)] = 5
    folds: Annotated[int, Meta(ge=2, le=20)] = 5
    refit: bool = True
    averaging: Counts | None = None
    scaling: Annotated[list[Scaling], _SOME] | None = None
    smote: Annotated[list[bool], _SOME] | None = None
    grids: Grids


class Compare(Section, frozen=True, kw_only=True):
    test_share: Annotated[float, Meta(gt=0, le=0.5)] = 0.2
    selectors: Annotated[tuple[Selector, ...], _SOME] = ("RF-FS",)
    pca_variance: Fraction = 0.95
    vt_quantile: Fraction = 0.9
    one_against_rest: bool = False
    full: Search
    quick: Search | None = None
