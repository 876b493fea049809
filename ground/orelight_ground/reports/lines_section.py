"""A model's selected wavelengths, drawn on its library's mean spectrum."""

import numpy as np

from orelight.axis.channels import channel_boundaries
from orelight_ground.evaluation.selected_lines import Selected, seen_lines, weigh_lines
from orelight_ground.library import Library
from orelight_ground.reports.page import Page
from orelight_ground.reports.spectrum_plot import label_lines, open_gaps
from orelight_ground.reports.style import BLUE, ORANGE, panels

_MAX_CLASSES = 60  # since naming a spectrum's lines is slow
_LISTED = 15
_PANELS = 3


class LibraryLines:
    """A library's mean spectrum and lines, on which any number of selections can be drawn."""

    def __init__(self, sample: Library) -> None:
        counts, self._nm = sample.counts(), sample.wavelength_nm
        means = {
            name: counts[sample.labels == name].mean(axis=0)
            for name in np.unique(sample.labels).tolist()
        }
        self._lines = seen_lines(self._nm, dict(list(means.items())[:_MAX_CLASSES]))
        mean = np.mean(list(means.values()), axis=0)
        light = [
            part - np.quantile(part, 0.01) for part in np.split(mean, channel_boundaries(self._nm))
        ]
        self._root = np.sqrt(np.maximum(np.concatenate(light), 0))

    def show(self, page: Page, selected: Selected, whose: str) -> None:
        _, selected_nm, importance = selected
        shares = importance / (importance.sum() or 1)
        bin_nm, weighed = selected.bin_nm, weigh_lines(self._lines, selected, shares)
        labels = [(line.wavelength_nm, line.name) for line, _ in weighed]
        figure, all_axes = panels(_PANELS, 1, 2.7)
        edges_nm = np.linspace(self._nm[0], self._nm[-1], _PANELS + 1)
        tops = np.array([self._top(nm, bin_nm) for nm in selected_nm])
        curve = open_gaps(self._nm, self._root)
        sizes = 4 + 50 * shares / (shares.max() or 1)
        for axes, low_nm, high_nm in zip(all_axes, edges_nm, edges_nm[1:], strict=False):
            part, mine = ((nm >= low_nm) & (nm <= high_nm) for nm in (self._nm, selected_nm))
            axes.plot(self._nm[part], curve[part], color=BLUE, linewidth=0.5, rasterized=True)
            axes.scatter(
                selected_nm[mine],
                tops[mine],
                sizes[mine],
                ORANGE,
                alpha=0.75,
                linewidths=0,
                zorder=3,
            )
            axes.set(xlim=(low_nm, high_nm), ylabel="√ mean counts")
            label_lines(axes, self._nm, self._root, labels[: 8 * _LISTED])
        axes.set_xlabel("wavelength (nm)")
        page.figure(
            figure,
            f"The {len(selected_nm):,} selected wavelengths of {whose}, on the library's mean "
            f"spectrum. A larger dot is more important. {sum(share for _, share in weighed):.0%} "
            "of the importance lies on a named atomic line (NIST). Names are matched by position, "
            "and can be wrong where lines crowd or blend.",
        )
        if weighed:
            page.table(
                [
                    "Atomic line (nm)",
                    "Peak seen at (nm)",
                    "Share of importance",
                    "Most prominent in",
                ],
                [
                    [line.name, f"{line.wavelength_nm:.2f}", f"{share:.1%}", line.seen_in]
                    for line, share in weighed[:_LISTED]
                ],
            )

    def _top(self, nm: float, bin_nm: float) -> float:
        first, last = np.searchsorted(self._nm, [nm - bin_nm / 2, nm + bin_nm / 2])
        first = min(first, len(self._nm) - 1)
        return float(self._root[first : max(last, first + 1)].max())
