"""Match a model's selected wavelengths to the atomic lines that its library shows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats
from orelight.axis.channels import channel_boundaries
from orelight_ground.library import Library
from orelight_ground.reports.page import Page
from orelight_ground.reports.spectrum_plot import Selected, label_lines, open_gaps
from orelight_ground.reports.style import BLUE, ORANGE, panels
from orelight_sim.identify.elements import identify

_MAX_CLASSES = 60  # naming a spectrum's lines takes some 30 ms
_LISTED = 15
_PANELS = 3


@dataclass(frozen=True)
class SeenLine:
    name: str
    wavelength_nm: float  # where the spectrum shows it
    tolerance_nm: float
    height: float  # against the tallest line of that spectrum
    seen_in: str


def seen_lines(wavelength_nm: Floats, spectra: Mapping[str, Floats]) -> list[SeenLine]:
    """The named peaks of these spectra, tallest first."""
    lines = []
    for name, counts in spectra.items():
        found = identify(wavelength_nm, counts)
        lines += [
            SeenLine(
                str(p.line),
                p.wavelength_nm,
                found.tolerance_nm,
                p.height / found.peaks[0].height,
                name,
            )
            for p in found.peaks
        ]
    return sorted(lines, key=lambda line: -line.height)


def weigh_lines(
    lines: Sequence[SeenLine], selected: Selected, weights: Floats
) -> list[tuple[SeenLine, float]]:
    """Give each selected wavelength's weight to the tallest line near it. Heaviest first."""
    at_nm = np.array([line.wavelength_nm for line in lines])
    heights = np.array([line.height for line in lines])
    reach_nm = np.array([2 * line.tolerance_nm for line in lines]) + _bin_nm(selected)
    tallest = {line.name: line for line in reversed(lines)}
    sums: dict[str, float] = defaultdict(float)
    for nm, weight in zip(selected.wavelength_nm.tolist(), weights.tolist(), strict=True):
        offsets = np.abs(at_nm - nm) / reach_nm
        if (offsets <= 1).any():
            fits = heights * np.exp(-3 * offsets**2) * (offsets <= 1)
            sums[lines[int(fits.argmax())].name] += weight
    return [(tallest[name], sums[name]) for name in sorted(sums, key=lambda name: -sums[name])]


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
        bin_nm, weighed = _bin_nm(selected), weigh_lines(self._lines, selected, shares)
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


def _bin_nm(selected: Selected) -> float:
    return float(np.median(np.diff(selected.bins_nm)))
