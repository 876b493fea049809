"""What a heading says of the column or row under it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

# The likeliest heading first.
FILE = ["file", "filename", "path", "filepath", "spectrumfile", "spectrum"]
LABEL = ["label", "class", "classname", "classlabel", "mineral", "mineralname", "category"]
LABEL += ["material", "target", "targetname", "sample", "samplename", "name"]
SPECIMEN = ["specimen", "specimenid", "specimenname", "group", "groupid", "sampleid", "sample"]
SPECIMEN += ["samplename", "run"]
_FORMS = ["{}", "{}pos", "{}position", "pos{}", "position{}", "stage{}", "{}stage", "{}coord"]
_FORMS += ["{}coordinate", "{}mm", "{}um", "{}µm", "{}μm", "{}m", "{}cm", "{}px", "{}index"]
X, Y = ([form.format(axis) for form in _FORMS] for axis in "xy")

_WAVELENGTH = re.compile(
    r"\W*(?:(?:air|vac\w*|cal\w*|raw|obs\w*|corr\w*|x)[\W_]*)?"
    r"(wave(?![\W_]*(number|form))|wvl|wl(?![a-z])|lambda|λ|nm\b|nanomet|wellenl|longueur|longitud "
    r"|longitud$|lunghezza|comprimento|golflengte|v.gl.ngd|b.lgel|aallonpit|d.ugo.. fali|vlnov"
    r"|dalga|длина|波长|波長|파장)",
    re.I,
)
_BRACKETS = re.compile(r"\([^)]*\)|\[[^]]*\]")
_ION = re.compile(r"[a-z]{1,2} [ivx]+(?: *[(\uff08].*)?", re.I)


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FILLER = _vocabulary("of for all no nr num number level current data value values unnamed")
_COUNTS = _vocabulary(
    """count counts cts cps adu dn intensity intensities int signal amplitude scope raw radiance
    emission spectrum spectra spec shot shots scan scans frame frames pulse acquisition acq line
    measurement meas rep replicate repeat trace col column var libs
    intensität intensitaet intensité intensidad intensidade intensità intensitet spektrum spectre
    espectro messung schuss интенсивность сигнал спектр 强度 強度 光强 计数 光谱 강도"""
)
_BACKGROUND = _vocabulary(
    """dark darks background bg bkg bkgd bck backgr blank dunkel dunkelspektrum hintergrund
    untergrund noir obscurité fond oscuro fondo escuro buio mörker bakgrund фон темновой
    暗背景 背景 暗电流 暗光谱 暗噪声 ダーク バックグラウンド"""
)
_REFERENCE = _vocabulary(
    """ref reference white lamp baseline continuum offset response calibration correction factor
    referenz référence referencia 参考 参比 基线"""
)
_SPREAD = _vocabulary(
    """std stdev stddev sd dev standard deviation rsd cv sem sigma variance error err uncertainty
    unc noise snr min max minimum maximum pp ptp range residual residuals stdabw ecart écart
    标准差"""
)
_BOOKKEEPING = _vocabulary(
    """pixel pixels px pix index idx id row roi channel order wavenumber raman shift frequency
    energy time timestamp date temperature temp pressure delay gate width exposure integration
    gain laser power stage position pos distance depth height angle flag flags mask quality
    saturated saturation weight fwhm resolution пиксель 像素 序号 波数"""
)
_SUMMARY = _vocabulary(
    """mean median average averaged avg ave sum summed total calc mittelwert summe moyenne media
    promedio среднее 平均 平均值"""
)
_PROCESSED = _vocabulary(
    """reflectance transmittance transmission tr absorbance irradiance absolute relative rel photon
    normalised normalized norm snv scaled smooth smoothed filtered denoised processed fit fitted
    model log ratio derivative calibrated"""
)
_CORRECTED = _vocabulary("corrected corr subtracted sub minus removed net")
_NO_SHOT = _BACKGROUND | _REFERENCE | _SPREAD | _BOOKKEEPING | _SUMMARY | _PROCESSED | _CORRECTED
_CONDITIONS = _vocabulary(
    "position pos delay gate depth height distance angle time energy power laser ns us µs ms mj mm"
)
_NOT_AN_AXIS = _BOOKKEEPING | _vocabulary("shot frame scan spot step y z mass theta")


class Role(Enum):
    UNNAMED = auto()  # no heading, or only a number
    SHOT = auto()  # "intensity", "shot 3"
    NAMED = auto()  # any other words, which may be the name of a sample
    DERIVED = auto()  # computed from shots, and so usable where there are none
    BACKGROUND = auto()
    OTHER = auto()  # a deviation, a reference, a temperature


@dataclass(frozen=True)
class Meaning:
    role: Role
    words: frozenset[str]  # the same for the members of a numbered series

    @property
    def subject(self) -> frozenset[str]:
        """The words that are not in the vocabulary, such as "quartz" in "quartz mean"."""
        return self.words - _NO_SHOT - _COUNTS

    @property
    def is_qualified(self) -> bool:
        return bool(self.words & _NO_SHOT)


@lru_cache(maxsize=4096)
def meaning(heading: str) -> Meaning:
    ordered = _words(heading)
    words = frozenset(ordered)
    return Meaning(_role(ordered, words - _COUNTS, heading), words)


def _role(ordered: list[str], said: frozenset[str], heading: str) -> Role:
    if not ordered:
        return Role.UNNAMED
    if says_laser_off(heading):
        return Role.BACKGROUND
    if not said or heading.strip().casefold() in ("sample", "samples", "i"):
        return Role.SHOT
    if said & _NO_SHOT:
        said -= {"sample"}
    if said == {"standard"}:
        return Role.NAMED
    if said <= _CONDITIONS and re.search(r"\d", _BRACKETS.sub("", heading)):
        return Role.UNNAMED  # a shot at "position 3" or "delay 500 ns"
    if not said <= _NO_SHOT:
        return Role.OTHER if ordered[-1] in _SPREAD else Role.NAMED
    if said & _CORRECTED and not said & _SPREAD:
        return Role.DERIVED
    if said & _BACKGROUND and said <= _BACKGROUND | _SUMMARY | {"ref", "reference"}:
        return Role.BACKGROUND
    return Role.DERIVED if said <= _SUMMARY | _PROCESSED else Role.OTHER


def _words(heading: str) -> list[str]:
    """A heading's words. Brackets mostly hold a unit, so only telling words are taken from them."""
    bare = _BRACKETS.sub(" ", heading)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).casefold()
    spaced = re.sub(r"channel\W*\d|/.*|\ba\.? ?u\b\.?|\barb\b.*", " ", spaced)  # these are counts
    words = [word for word in re.findall(r"[^\W\d_]+", spaced) if word not in _FILLER]
    if set(words) & (_COUNTS | _NO_SHOT):  # "shot A", "x position"
        words = [word for word in words if len(word) > 1 or not word.isascii()]
    inside = re.findall(r"[^\W\d_]+", " ".join(_BRACKETS.findall(heading)).casefold())
    telling = _BACKGROUND | _SUMMARY | _CORRECTED | _PROCESSED - {"rel", "relative", "photon"}
    return words + [word for word in inside if word in telling or word == "raw"]


def find_heading(
    headings: Sequence[str], wanted: Sequence[str], taken: int | None = None
) -> int | None:
    """The column, other than `taken`, that has the likeliest of the wanted headings."""
    plain = [re.sub(r"[\W_]", "", _BRACKETS.sub("", heading)).casefold() for heading in headings]
    for name in wanted:
        for column, heading in enumerate(plain):
            if heading in (name, name + "s") and column != taken:
                return column
    return None


def find_names(headings: Sequence[str]) -> tuple[int | None, int | None]:
    """The columns of labels and of specimens."""
    label = find_heading(headings, LABEL)
    return label, find_heading(headings, SPECIMEN, taken=label)


def find_positions(headings: Sequence[str]) -> tuple[int, int] | None:
    """The columns of x and of y, if there are both."""
    x, y = find_heading(headings, X), find_heading(headings, Y)
    return None if x is None or y is None else (x, y)


def names_wavelength(heading: str) -> bool:
    """Whether this heads a column of wavelengths. "Wavelength (nm): 500" is a setting."""
    return (
        ":" not in heading.removesuffix(":")
        and _WAVELENGTH.match(heading) is not None
        and not meaning(heading).words & (_SPREAD | {"shift", "offset", "step"})
    )


def names_other_quantity(heading: str) -> bool:
    """Whether this heads something that may be in order but is no wavelength, such as a time."""
    return not names_wavelength(heading) and bool(set(_words(heading)) & _NOT_AN_AXIS)


def names_ion(heading: str) -> bool:
    """NIST's LIBS simulator gives each ion's part of the sum, under such as "Fe II (4.0e-1)"."""
    return _ION.fullmatch(heading) is not None


def names_standard(name: str) -> bool:
    """Whether this is such as "Std 2", which may be a standard rather than a deviation."""
    return re.fullmatch(r"(?i)(std|ref)\W*\d+", name) is not None


def says_laser_off(name: str) -> bool:
    return re.fullmatch(r"(?i)(laser[\W_]*off|no[\W_]*laser)[\W_\d]*", name) is not None


def is_statistic(name: str) -> bool:
    """Whether this is such as "Mean" or "Std dev", with no number that a sample might have."""
    said = meaning(name)
    computed = said.role is not Role.NAMED and said.words - _COUNTS <= _SUMMARY | _SPREAD
    return computed and said.is_qualified and not any(map(str.isdigit, name))


def may_be_counts(said: Meaning) -> bool:
    """Whether a table's only column could be its spectrum, as "power" or "lamp" could."""
    return not said.words & (_BACKGROUND | _SPREAD | {"ref", "reference", "pixel", "index"})


def is_raw(said: Meaning) -> bool:
    return bool(said.words & {"raw", "scope", "sample", "samples"})
