"""Check a bundle's ONNX graph, and run it on one thread that sleeps between frames.

A graph that could do more than classify is refused before onnxruntime sees it. The board has no
`onnx` package, so the check walks the protobuf wire format, by the field numbers of onnx.proto.
"""

from collections.abc import Iterator

import onnxruntime

from orelight.arrays import Floats
from orelight.errors import BundleError

INPUT = "features"
OUTPUTS = ["probabilities", "embedding"]


class Graph:
    def __init__(self, onnx: bytes, outputs: list[str] = OUTPUTS) -> None:
        self._outputs = outputs
        check_graph(onnx)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # it would keep a large stack's memory for good
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.load_model_format", "ONNX")
        self._session = onnxruntime.InferenceSession(
            onnx, options, ["CPUExecutionProvider"], enable_fallback=False
        )

    def __call__(self, features: Floats) -> list[Floats]:
        """The outputs, for the float32 features of a frame or a stack."""
        if features.ndim == 1:
            first, second = self._session.run(self._outputs, {INPUT: features[None]})
            return [first[0], second[0]]
        outputs: list[Floats] = self._session.run(self._outputs, {INPUT: features})
        return outputs


OPERATORS = frozenset(
    {"Add", "Cast", "Gemm", "Identity", "Log", "MatMul", "Mul", "Relu", "Sub"}
    | {"Concat", "Exp", "Softmax", "Split", "Sqrt"}
    | {"ArrayFeatureExtractor", "LinearClassifier", "Normalizer", "TreeEnsembleClassifier"}
)
MAX_NODES = 32
MAX_BYTES = 24_000_000  # a forest takes some twenty times its size in memory while it loads

_MODEL_GRAPH, _MODEL_CODE = 7, (20, 25)  # training_info, functions
_GRAPH_NODE, _GRAPH_TENSOR, _GRAPH_SPARSE = 1, 5, 15
_NODE_OPERATOR, _NODE_ATTRIBUTE, _NODE_DOMAIN = 4, 5, 7
_ATTRIBUTE_NESTED = (5, 6, 10, 11, 22, 23)  # tensors and graphs, single or repeated
_TENSOR_EXTERNAL = (13, 14)  # external_data, data_location


def check_graph(model: bytes) -> None:
    if len(model) > MAX_BYTES:
        raise BundleError(f"its ONNX graph is larger than {MAX_BYTES // 10**6} MB")
    nodes = 0
    for number, graph in _fields(memoryview(model)):
        if number in _MODEL_CODE:
            raise BundleError("its ONNX model defines functions, which is not permitted")
        for part, content in _fields(graph) if number == _MODEL_GRAPH else ():
            if part == _GRAPH_NODE:
                nodes += 1
                _check_node(content)
            elif part == _GRAPH_SPARSE or (
                part == _GRAPH_TENSOR and _has(content, _TENSOR_EXTERNAL)
            ):
                raise BundleError("its ONNX graph refers to external data, which is not permitted")
    if nodes > MAX_NODES:
        raise BundleError(f"its ONNX graph has {nodes} nodes, and the limit is {MAX_NODES}")


def _check_node(node: memoryview) -> None:
    for number, content in _fields(node):
        if number in (_NODE_OPERATOR, _NODE_DOMAIN):
            name = bytes(content[:80]).decode(errors="replace")
            if name not in (OPERATORS if number == _NODE_OPERATOR else ("", "ai.onnx.ml")):
                raise BundleError(
                    f"its ONNX graph uses {name!r}, which is not a permitted operator"
                )
        elif number == _NODE_ATTRIBUTE and _has(content, _ATTRIBUTE_NESTED):
            raise BundleError("its ONNX graph nests a tensor or a graph, which is not permitted")


def _has(message: memoryview, numbers: tuple[int, ...]) -> bool:
    return any(number in numbers for number, _ in _fields(message))


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Yield each field's number and its bytes; a varint's bytes are left out."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if key & 7 in (0, 2):
            value, at = _varint(message, at)
            size = value if key & 7 else 0
        else:
            size = {1: 8, 5: 4}.get(key & 7, len(message) + 1)
        if at + size > len(message):
            raise BundleError("its ONNX graph is malformed")
        yield key >> 3, message[at : at + size]
        at += size


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise BundleError("its ONNX graph is malformed")
