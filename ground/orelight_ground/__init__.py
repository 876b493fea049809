"""The ground tools: file readers, libraries, training, reports and the `orelight` command."""

import orelight  # noqa: F401  (switches onnxruntime's telemetry off before skl2onnx can load it)
