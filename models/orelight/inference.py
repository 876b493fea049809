"""Run a bundle's ONNX graph on one thread that sleeps between frames."""

import onnxruntime

from orelight.arrays import Floats
from orelight.graph_check import check_graph

INPUT = "features"
OUTPUTS = ["probabilities", "embedding"]


class Graph:
    def __init__(self, onnx: bytes) -> None:
        check_graph(onnx)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.load_model_format", "ONNX")
        self._session = onnxruntime.InferenceSession(
            onnx, options, ["CPUExecutionProvider"], enable_fallback=False
        )

    def __call__(self, features: Floats) -> list[Floats]:
        """Class probabilities and the embedding, for float32 features (frames x bins)."""
        outputs: list[Floats] = self._session.run(OUTPUTS, {INPUT: features})
        return outputs
