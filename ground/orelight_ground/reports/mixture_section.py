"""The mixture study, drawn."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from orelight.model import Model
from orelight_ground.comparison import mixtures
from orelight_ground.comparison.jobs import probabilities
from orelight_ground.comparison.mixtures import SHARES, MixtureStudy
from orelight_ground.comparison.tables import MIXTURE, fit_figures
from orelight_ground.library import Library
from orelight_ground.reports.page import Page
from orelight_ground.reports.style import GREY, ORANGE, panels, short


def mixture_figure(page: Page, studies: dict[str, MixtureStudy]) -> None:
    """A panel for each named study of one pair of classes."""
    figure, all_axes = panels(len(studies), 3 if len(studies) > 1 else 2, 3.5)
    most = max(float(study.entropies.max()) for study in studies.values())
    fine = np.linspace(0, 1, 101)
    for axes, (name, study) in zip(all_axes, studies.items(), strict=True):
        first, second = study.classes
        axes.axvline(0.5, color=GREY, linestyle=":", linewidth=1)
        dots = axes.scatter(
            study.shares, study.probabilities, c=study.entropies, s=16, vmin=0, vmax=most, zorder=3
        )
        axes.plot(fine, study.curve(fine), color=ORANGE)
        axes.plot(SHARES, study.by_share(study.rival_probabilities), "--", color=GREY)
        axes.set(title=short(name, 40), xlabel=f"share of {short(first)}", ylim=(-0.03, 1.03))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    all_axes[0].set_ylabel("probability")
    figure.colorbar(dots, ax=all_axes, label="entropy (nats)", pad=0.02)
    page.figure(
        figure,
        f"Mixture curve. Each dot is a blend of a frame of {first} with one of {second}, and gives "
        f"the probability of {first}. The solid line is the fitted sigmoid, and the dashed line "
        f"the mean probability of {second}. The crossover is where {first} overtakes {second}, and "
        "should be near 50%. AUC is for telling which of the two dominates.",
    )


def model_mixture_section(page: Page, model: Model, sample: Library, whose: str) -> None:
    """`sample` holds usable frames, labelled as the model spells them."""
    known = sample.take(np.isin(sample.labels, model.classes))
    if len(set(known.labels)) < 2:
        return
    blends = mixtures.blend(known, mixtures.telling_pair(known.counts(), known.labels))
    scores = probabilities(model, blends.counts, model.classes, known.wavelength_nm)
    study = mixtures.study(blends, scores, model.classes)
    page.section("Mixtures")
    page.text(f"The blends are of {whose}. Shares are of the light, not of the mass.")
    page.table(MIXTURE, [fit_figures(study)])
    mixture_figure(page, {" with ".join(study.classes): study})
