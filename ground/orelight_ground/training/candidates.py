"""The classifiers that a recipe offers to validation."""

from typing import Literal, NamedTuple

from orelight_ground.recipe import Recipe
from orelight_ground.training.discriminant import MAX_QDA_CLASSES

# Beyond this, LDA stands in for penalised regression, whose fit costs frames x classes a step.
_MAX_PENALISED_CLASSES = 64


class Candidate(NamedTuple):
    kind: Literal["logistic", "forest"]
    features: int
    shrinkage: float | None = None  # None: not whitened
    c: float | None = None  # None: the weights come from discriminant analysis
    qda: bool = False  # Student-t QDA, in place of shrinkage LDA

    def __str__(self) -> str:
        inputs = f"{self.features} features"
        if self.kind == "forest":
            return f"forest on {inputs}"
        whitened = "" if self.shrinkage is None else f", shrinkage {self.shrinkage:g}"
        return f"logistic regression on {inputs} ({self.weights}{whitened})"

    @property
    def complexity(self) -> tuple[bool, bool, bool, float]:
        """Sorts candidates by how readily they overfit a small library, the safest first."""
        return (
            self.kind == "forest",
            self.qda,
            self.c is not None,
            abs((self.shrinkage or 0) - 0.5),
        )

    @property
    def weights(self) -> str:
        """How a logistic head gets its weights."""
        if self.c is not None:
            return f"C = {self.c:g}"
        return "Student-t QDA" if self.qda else "LDA"


def candidates(recipe: Recipe, bins: int, classes: int) -> list[Candidate]:
    sizes = sorted({min(size, bins) for size in recipe.selection.features})
    found = []
    if logistic := recipe.logistic:
        shrinkages: list[float | None] = [*logistic.shrinkage] or [None]
        cs: list[float | None] = [None] if logistic.closed_form and logistic.shrinkage else []
        if not cs or classes <= _MAX_PENALISED_CLASSES:
            cs += logistic.c
        found = [Candidate("logistic", n, s, c) for n in sizes for s in shrinkages for c in cs]
        if logistic.class_shapes and classes <= MAX_QDA_CLASSES:
            found += [
                Candidate("logistic", n, s, qda=True) for n in sizes for s in logistic.shrinkage
            ]
    # A tree with fewer leaves than there are classes cannot name them all.
    if recipe.forest and (not found or classes <= (recipe.forest.max_leaves or classes)):
        found.append(Candidate("forest", sizes[0]))
    return found
