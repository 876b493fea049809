"""The ways to turn a frame's bins into features. A recipe names one by its `kind`.

Each has two steps, which keep the number of bins. `isolate(bins, channels)` leaves the emission,
still linear in light, so that drift and mixtures can be measured on it. `compress(signal)` turns
that into what the classifier reads. Neither changes its argument.
"""

from orelight.preprocess.lines import Lines
from orelight.preprocess.logarithmic import Logarithmic
from orelight.preprocess.scaled import Scaled
from orelight.preprocess.wavelet import Wavelet

Preprocess = Lines | Logarithmic | Scaled | Wavelet
