"""Converting the published weights of a BERT encoder to a quantised ONNX network.

The usual exporters need PyTorch, which is larger than the rest of the appliance. The network has few kinds of node,
so it is written out here.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from blastcell.intent import files

_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators
# With weights of seven bits, the sums cannot overflow on processors that have only AVX2.
_LARGEST_WEIGHT = 63
_LARGEST_EMBEDDING = 127


def _quantised(rows: NDArray[np.float32], largest: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Round each row to small integers, and return those with each row's scale."""
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-9) / largest
    return np.rint(rows / scales[:, None]).astype(np.int8), scales.astype(np.float32)


class _Network:
    """The nodes and constants so far. Each method adds one step, and returns the name of its result."""

    def __init__(self, weights: Any, configuration: dict[str, Any]) -> None:
        self._weights = weights
        self._configuration = configuration
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        result = f"step{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def dense(self, name: str, values: str) -> str:
        matrix, scales = _quantised(self._weights.get_tensor(f"{name}.weight"), _LARGEST_WEIGHT)
        bias = self.constant(self._weights.get_tensor(f"{name}.bias"))
        no_offset = ""
        inputs = (values, self.constant(matrix.T), self.constant(scales), no_offset, bias)
        return self.node("DynamicQuantizeMatMul", *inputs, domain=_RUNTIME)

    def normalised(self, name: str, values: str) -> str:
        weight = self.constant(self._weights.get_tensor(f"{name}.LayerNorm.weight"))
        bias = self.constant(self._weights.get_tensor(f"{name}.LayerNorm.bias"))
        return self.node("LayerNormalization", values, weight, bias, epsilon=self._configuration["layer_norm_eps"])

    def with_residual(self, name: str, values: str, residual: str) -> str:
        return self.normalised(name, self.node("Add", self.dense(f"{name}.dense", values), residual))

    def layer(self, name: str, values: str) -> str:
        projected = [self.dense(f"{name}.attention.self.{part}", values) for part in ("query", "key", "value")]
        heads = self._configuration["num_attention_heads"]
        attended = self.node("MultiHeadAttention", *projected, num_heads=heads, domain=_RUNTIME)
        values = self.with_residual(f"{name}.attention.output", attended, values)
        widened = self.node("Gelu", self.dense(f"{name}.intermediate.dense", values), domain=_RUNTIME)
        return self.with_residual(f"{name}.output", widened, values)


def _encoder(weights: Any, configuration: dict[str, Any]) -> onnx.ModelProto:
    """Build the network. It takes the embeddings of one sentence's tokens, and their positions."""
    network = _Network(weights, configuration)
    of_positions = weights.get_tensor("embeddings.position_embeddings.weight")
    of_the_first_segment = weights.get_tensor("embeddings.token_type_embeddings.weight")[0]
    positions = network.node("Gather", network.constant(of_positions + of_the_first_segment), "positions")
    values = network.normalised("embeddings", network.node("Add", "tokens", positions))
    for number in range(configuration["num_hidden_layers"]):
        values = network.layer(f"encoder.layer.{number}", values)

    shape: list[int | str] = [1, "length", configuration["hidden_size"]]
    inputs = [
        helper.make_tensor_value_info("tokens", TensorProto.FLOAT, shape),
        helper.make_tensor_value_info("positions", TensorProto.INT64, ["length"]),
    ]
    outputs = [helper.make_tensor_value_info(values, TensorProto.FLOAT, shape)]
    graph = helper.make_graph(network.nodes, "encoder", inputs, outputs, network.constants)
    operator_sets = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
    return helper.make_model(graph, opset_imports=operator_sets, ir_version=8)


def convert(folder: Path) -> None:
    """Write the network beside the weights. The tokens' embeddings go into files of their own, to be mapped."""
    configuration = json.loads((folder / files.CONFIGURATION).read_bytes())
    weights: Any = safe_open(folder / files.WEIGHTS, "np")
    embeddings, scales = _quantised(weights.get_tensor("embeddings.word_embeddings.weight"), _LARGEST_EMBEDDING)
    np.save(folder / files.EMBEDDINGS, embeddings)
    np.save(folder / files.SCALES, scales)
    onnx.save(_encoder(weights, configuration), folder / files.NETWORK)
