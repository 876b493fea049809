"""What a reader finds in a file."""

from dataclasses import dataclass, field

from orelight.acquisition import Acquisition
from orelight.arrays import Floats, Mask, Names


@dataclass(frozen=True)
class Channel:
    """One spectrometer's share of a file: every pixel, at the precision that was stored."""

    name: str  # empty where the format has no channels
    wavelength_nm: Floats
    counts: Floats  # frames x pixels
    acquisition: Acquisition = field(default_factory=Acquisition)

    @property
    def frames(self) -> int:
        return len(self.counts)


@dataclass(frozen=True)
class Tags:
    """What a file says about each of its frames. A field is None where it says nothing."""

    labels: Names | None = None
    specimens: Names | None = None
    simulated: Mask | None = None


@dataclass(frozen=True)
class Contents:
    channels: list[Channel]
    tags: Tags = Tags()


@dataclass(frozen=True)
class Spectra:
    """A file's channels, merged."""

    wavelength_nm: Floats  # float64, strictly ascending
    counts: Floats  # float32, frames x pixels
    acquisition: Acquisition
    tags: Tags = Tags()


def common_settings(all_settings: list[Acquisition]) -> tuple[Acquisition, list[str]]:
    """The settings that agree wherever they are known, and a remark for each that differs."""
    agreed, remarks = {}, []
    for name in Acquisition.__struct_fields__:
        values = {getattr(settings, name) for settings in all_settings} - {None}
        if len(values) == 1:
            agreed[name] = values.pop()
        elif values:
            remarks.append(f"{name} from {min(values):g} to {max(values):g}")
    return Acquisition(**agreed), remarks
