"""A bundle, verified and ready to classify."""

import hashlib
import math
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from orelight import bundle as bundles
from orelight.arrays import Floats
from orelight.axis.binning import Binner, OwnAxis
from orelight.axis.channels import checked_axis, same_axis
from orelight.bundle import Bundle, SelfTest
from orelight.decision.assessment import Assessment
from orelight.decision.evidence import Evidence
from orelight.decision.mixture import Unmixer
from orelight.decision.pooling import Reading
from orelight.errors import AxisError, BundleError, OrelightError
from orelight.frame.front_end import FrontEnd, channel_slices
from orelight.frame.quality import NOT_FINITE
from orelight.graph import Graph
from orelight.policy import Policy
from orelight.verdict import Shot, Verdict

SHIPPED = Path(__file__).with_name("shipped")
_DEFAULT_POLICY = Policy()


class Model:
    """Made from a bundle's bytes, which must pass every check and the self-test."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.id = hashlib.sha256(data).hexdigest()[:12]
        try:
            self._assemble(bundles.unpack(data))
            self.test_self()
        except BundleError as error:
            raise BundleError(f"the model cannot be used: {error}.") from None
        except Exception as error:  # onnxruntime's errors share no base class of their own
            raise BundleError(f"the model cannot be used: it does not run ({error}).") from None

    @classmethod
    def sealed(cls, bundle: Bundle, seed: int) -> "Model":
        """Record a new bundle's self-test, and load it from its bytes as the board will."""
        draft = cls.__new__(cls)
        draft._assemble(bundles.unpack(bundles.pack(bundle)))
        return cls(bundles.pack(replace(bundle, self_test=draft._run_self_test(seed))))

    def classify(
        self,
        counts: ArrayLike,
        wavelength: ArrayLike | None = None,
        policy: Policy = _DEFAULT_POLICY,
    ) -> Verdict:
        """Give the verdict on one frame, or on a stack of shots at one spot (shots x pixels).

        It stops where the daemon would. `wavelength` is the frames' axis in nm, if it is not the
        model's own.
        """
        frames = _real(counts)
        if frames.ndim not in (1, 2):
            raise OrelightError(
                f"counts must be one frame or a stack, not {frames.ndim}-dimensional"
            )
        target = self.begin(wavelength, policy)
        for frame in (frames,) if frames.ndim == 1 else frames:
            target.add(frame)
            if target.next != "fire":
                break
        return target.verdict()

    def begin(
        self, wavelength: ArrayLike | None = None, policy: Policy = _DEFAULT_POLICY
    ) -> Assessment:
        """Start a target whose frames arrive one by one."""
        read = partial(self._read, self._binner(wavelength))
        thresholds = self.bundle.thresholds
        evidence = Evidence(self.bundle.geometry, thresholds, self._unmixer)
        return Assessment(read, evidence, self.classes, thresholds, policy)

    def check_axis(self, wavelength: ArrayLike) -> None:
        """Raise AxisError unless frames on this axis can be classified."""
        self._binner(wavelength)

    def signal(self, counts: ArrayLike, wavelength: ArrayLike | None = None) -> Floats | None:
        """One frame's emission on `bins_nm`, comparable to `class_mean`; None if it is refused."""
        reading = self._read(self._binner(wavelength), counts)[1]
        return reading.signal if reading else None

    def labels_by_shot(
        self,
        frames: Iterable[ArrayLike],
        wavelength: ArrayLike | None = None,
        policy: Policy = _DEFAULT_POLICY,
    ) -> list[str | None]:
        """The most probable class after each shot, had the firing never stopped."""
        binner = self._binner(wavelength)
        evidence = Evidence(self.bundle.geometry, self.bundle.thresholds, self._unmixer)
        labels, label = [], None
        for shot, frame in enumerate(frames):
            if shot >= policy.dust_shots and (reading := self._read(binner, frame)[1]):
                label = self.classes[evidence.add(reading).probabilities.argmax()]
            labels.append(label)
        return labels

    def class_mean(self, label: str) -> Floats:
        """The mean emission of a class's training frames, on `bins_nm`."""
        mean: Floats = self.bundle.means.signals[self.classes.index(label)]
        return mean

    def _assemble(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.classes = bundle.classes
        self.acquisition = bundle.acquisition
        self.provenance = bundle.provenance
        self.wavelength_nm = bundle.axis.expand()
        self.bins_nm = bundle.binning.centres_nm(self.wavelength_nm)
        self.selected_nm = self.bins_nm[bundle.selected]
        self.importance = bundle.importance
        channels = channel_slices(bundle.boundaries, bundle.binning.bins)
        self._bin_widths_nm = [float(np.diff(self.bins_nm[part][1:-1]).mean()) for part in channels]
        self._own = OwnAxis(bundle.binning, len(self.wavelength_nm))
        self._last_axis: tuple[Floats, Binner] = (self.wavelength_nm, self._own)
        self._front_end = FrontEnd(bundle.preprocess, bundle.drift, bundle.means, channels)
        self._graph = Graph(bundle.onnx)
        self._unmixer = None
        if bundle.mixtures:
            self._unmixer = Unmixer(
                bundle.means, bundle.geometry, partial(_embed, self._front_end, self._graph)
            )

    def _binner(self, wavelength: ArrayLike | None) -> Binner:
        if wavelength is None:
            return self._own
        axis, binner = self._last_axis
        if np.array_equal(wavelength, axis):
            return binner
        axis, own = checked_axis(wavelength), self.wavelength_nm
        binner = self._own if same_axis(axis, own) else self.bundle.binning.resampler(own, axis)
        self._last_axis = axis, binner
        return binner

    @np.errstate(all="ignore")  # the quality check refuses whatever overflows
    def _read(self, binner: Binner, counts: ArrayLike) -> tuple[Shot, Reading | None]:
        frame = _real(counts)
        if frame.shape != (binner.pixels,):
            raise AxisError(
                f"the frame has {frame.size:,} pixels, but its axis has {binner.pixels:,}. "
                "For another spectrometer than the model's, give its wavelengths too."
            )
        frame = frame.astype(np.float32, copy=False)
        bins = binner(frame)
        shot = self.bundle.quality.check(frame, bins)
        if shot.refusal:
            return shot, None
        reading = self._infer(bins)
        # Only a recipe that keeps the counts' unit can overflow, on frames in a far larger one.
        finite = math.isfinite(reading.embedding.dot(reading.embedding))
        return (shot, reading) if finite else (NOT_FINITE, None)

    def _infer(self, bins: Floats) -> Reading:
        features, signal, similarity, shifts = self._front_end.from_bins(bins)
        probabilities, embedding = self._graph(features[None])
        shifts_nm = [shift * nm for shift, nm in zip(shifts, self._bin_widths_nm, strict=False)]
        unexplained = self.bundle.geometry.unexplained(features)
        return Reading(probabilities[0], embedding[0], unexplained, signal, similarity, shifts_nm)

    def _self_test_frame(self, seed: int) -> Floats:
        """A class's mean spectrum with a ripple, which every platform computes alike."""
        mean = self.bundle.means.signals[seed % len(self.classes)]
        ripple = 1 + 0.05 * np.sin(np.arange(len(self.wavelength_nm)) * (1 + seed % 97))
        return np.array(np.interp(self.wavelength_nm, self.bins_nm, mean) * ripple, np.float32)

    def _run_self_test(self, seed: int) -> SelfTest:
        reading = self._infer(self._own(self._self_test_frame(seed)))
        thresholds = self.bundle.thresholds
        belief = Evidence(self.bundle.geometry, thresholds, self._unmixer).add(reading)
        if not len(belief.probabilities) == len(set(self.classes)) == len(thresholds.confusion):
            raise BundleError("its classes do not match its classifier")
        return SelfTest(seed, belief.probabilities.tolist(), reading.embedding.tolist())

    def test_self(self) -> None:
        """Raise BundleError unless the model still computes what its trainer did."""
        expected = self.bundle.self_test
        if expected is None:
            raise BundleError("it has no self-test")
        with np.errstate(all="ignore"):
            got = self._run_self_test(expected.seed)
        # Another processor may round a feature across one tree's threshold.
        probable = np.allclose(got.probabilities, expected.probabilities, atol=0.05)
        scale = float(np.abs(expected.embedding).max())
        if not (probable and np.allclose(got.embedding, expected.embedding, atol=0.02 * scale)):
            raise BundleError("it fails its self-test, so it does not compute what its trainer did")


def load(model: str | os.PathLike[str]) -> Model:
    """Load a `.orelight` file, or a shipped model by name."""
    shipped = {path.stem: path for path in SHIPPED.glob("*.orelight")}
    path = Path(model)
    if not path.is_file():
        if str(model) not in shipped:
            names = ", ".join(sorted(shipped))
            raise BundleError(f"{path} is neither a model file nor a shipped model ({names}).")
        path = shipped[str(model)]
    with path.open("rb") as file:
        data = file.read(bundles.MAX_BYTES + 1)
    try:
        return Model(data)
    except BundleError as error:
        raise BundleError(f"{path}: {error}") from None


def _embed(front_end: FrontEnd, graph: Graph, signal: Floats) -> Floats:
    embedding: Floats = graph(front_end.from_signal(signal).features[None])[1][0]
    return embedding


def _real(counts: ArrayLike) -> Floats:
    try:
        array = np.asarray(counts)
    except ValueError:
        raise OrelightError("the frames must all have the same number of pixels") from None
    if array.dtype.kind not in "fiu":
        raise OrelightError(f"counts must be real numbers, not {array.dtype}")
    return array
