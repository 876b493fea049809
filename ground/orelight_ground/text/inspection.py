"""What a file's channels hold, for `orelight inspect`."""

from collections.abc import Sequence

import msgspec
import numpy as np

from orelight.acquisition import Acquisition
from orelight.arrays import Floats
from orelight.axis.channels import ascending_pixels
from orelight_ground.readers import Channel
from orelight_sim.identify.elements import identify


class ChannelReport(msgspec.Struct, frozen=True):
    channel: str
    pixels: int
    frames: int
    first_nm: float
    last_nm: float
    peak_counts: float  # the largest count of any frame, as stored; in JSON, null if none is finite
    peak_nm: float
    elements: list[str]  # likeliest first
    shift_nm: float
    acquisition: Acquisition


def describe(channel: Channel) -> ChannelReport:
    axis_nm, counts = channel.wavelength_nm, channel.counts
    highest = counts.max(axis=0, where=np.isfinite(counts), initial=-np.inf)
    found = identify(*mean_spectrum([channel]))
    return ChannelReport(
        channel=channel.name,
        pixels=len(axis_nm),
        frames=channel.frames,
        first_nm=float(axis_nm.min()),
        last_nm=float(axis_nm.max()),
        peak_counts=float(highest.max()),
        peak_nm=float(axis_nm[highest.argmax()]),
        elements=found.elements,
        shift_nm=round(found.shift_nm, 3),
        acquisition=channel.acquisition,
    )


def mean_spectrum(channels: Sequence[Channel]) -> tuple[Floats, Floats]:
    """One ascending axis across the channels, and the mean of the finite counts on it."""
    means = []
    for channel in channels:
        finite = np.isfinite(channel.counts)
        with np.errstate(invalid="ignore"):
            means.append(channel.counts.sum(0, np.float64, where=finite) / finite.sum(0))
    wavelength_nm = np.concatenate([channel.wavelength_nm for channel in channels])
    pixels = ascending_pixels(wavelength_nm)
    return wavelength_nm[pixels], np.concatenate(means)[pixels]
