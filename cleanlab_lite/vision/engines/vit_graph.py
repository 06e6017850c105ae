"""Write a plain ViT as an ONNX graph with int8 weights.

torch's exporter and ONNX Runtime's quantiser take several seconds for each image size. This takes
a fraction of one, fuses the attention, and computes only the class token in the last block.
"""

from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.engines.base import PATCH_GRID, patch_block
from cleanlab_lite.vision.vit import Vit

_MICROSOFT = "com.microsoft"


class _Graph:
    """Builds a graph. A call adds a node and returns its output's name. Arrays become constants."""

    def __init__(self, vit: Vit, bits: int) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[str, np.ndarray[Any, Any]] = {}
        self.weights, self.shape, self._top = vit.weights, vit.shape, 2 ** (bits - 1) - 1

    def __call__(self, op: str, *inputs: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(op, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def linear(self, x: str, name: str, part: slice = slice(None), layer_scale: str = "") -> str:
        """The outputs `part` of a linear layer, times the weight `layer_scale` if there is one.

        Its weights are quantised, with a scale for each output channel.
        """
        weight = self.weights[f"{name}.weight"][part].float()
        scale = torch.maximum(weight.amax(1), -weight.amin(1)).clamp(min=1e-20) / self._top
        integers = (weight / scale[:, None]).round_().to(torch.int8).T.contiguous()
        bias = self.weights.get(f"{name}.bias")
        bias = torch.zeros(len(scale)) if bias is None else bias[part].float()
        gamma = self.weights.get(layer_scale, 1)
        inputs = (x, integers, scale * gamma, "", bias * gamma)
        return self("DynamicQuantizeMatMul", *inputs, domain=_MICROSOFT)

    def norm(self, x: str, name: str) -> str:
        weight, bias = (self.weights[f"{name}.{each}"].float() for each in ("weight", "bias"))
        return self("LayerNormalization", x, weight, bias, epsilon=self.shape.epsilon)

    def _constant(self, value: Any) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(value)
        return name


@torch.no_grad()
def convert(vit: Vit, backbone: Backbone, size: int, bits: int, dense: bool) -> bytes:
    """Serialise a graph from uint8 `pixels` (size, size, 3) to the torch engine's outputs."""
    graph = _Graph(vit, bits)
    x = _tokens(graph, vit, backbone, size)
    last = _every_patch(graph, vit, size, x) if dense else _features(graph, vit, backbone, size, x)
    source = helper.make_tensor_value_info("pixels", TensorProto.UINT8, (size, size, 3))
    result = helper.make_tensor_value_info(last, TensorProto.FLOAT, None)
    whole = helper.make_graph(graph.nodes, "vit", [source], [result])
    operators = [helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)]
    model = helper.make_model(whole, opset_imports=operators, ir_version=8)
    model.graph.initializer.extend(
        numpy_helper.from_array(x, n) for n, x in graph.constants.items()
    )
    return model.SerializeToString()


def _features(graph: _Graph, vit: Vit, backbone: Backbone, size: int, x: str) -> str:
    pooled = []
    for number in range(vit.depth):
        x = _block(graph, f"blocks.{number}", x, last=number == vit.depth - 1)
        if backbone.has_patch_view and number == patch_block(vit.depth):
            pooled.append(_pooled(graph, vit, size, graph.norm(x, "norm")))
    return graph("Concat", graph("Flatten", graph.norm(x, "norm")), *pooled, axis=1)


def _every_patch(graph: _Graph, vit: Vit, size: int, x: str) -> str:
    side = size // vit.patch
    for number in range(vit.depth):
        x = _block(graph, f"blocks.{number}", x, last=False)
    patches = graph("Slice", graph.norm(x, "norm"), [-(side**2)], [2**31], [1])
    return graph("Reshape", patches, [1, side, side, -1])


def _tokens(graph: _Graph, vit: Vit, backbone: Backbone, size: int) -> str:
    """The patch embedding, with the normalisation of the pixels folded into it.

    It stays in float32. In int8, CLIP's cosine to its exact features falls from 0.98 to 0.94.
    """
    patch, side = vit.patch, size // vit.patch
    weight = vit.weights["patch_embed.proj.weight"].float().permute(0, 2, 3, 1)
    black = backbone.normalise(torch.zeros(1, 1, 1, 3)).flatten()
    bias = (weight * black).sum(dim=(1, 2, 3)) + vit.weights.get("patch_embed.proj.bias", 0)
    per_level = (weight / (255 * torch.tensor(backbone.config["std"]))).flatten(1).T
    x = graph("Reshape", "pixels", [side, patch, side, 3 * patch])
    x = graph("Reshape", graph("Transpose", x, perm=[0, 2, 1, 3]), [1, side**2, -1])
    x = graph("MatMul", graph("Cast", x, to=TensorProto.FLOAT), per_level)
    prefix, positions = vit.embeddings(side)
    x = graph("Concat", prefix, graph("Add", x, positions + bias), axis=1)
    return graph.norm(x, "norm_pre") if "norm_pre.weight" in vit.weights else x


def _block(graph: _Graph, name: str, x: str, last: bool) -> str:
    query = normed = graph.norm(x, f"{name}.norm1")
    if last:  # Only the class token is needed.
        x, query = (graph("Slice", each, [0], [1], [1]) for each in (x, normed))
    width = len(graph.weights["norm.weight"])
    parts = [
        graph.linear(each, f"{name}.attn.qkv", slice(n * width, (n + 1) * width))
        for n, each in enumerate((query, normed, normed))
    ]
    mixed = graph("MultiHeadAttention", *parts, num_heads=graph.shape.heads, domain=_MICROSOFT)
    x = graph("Add", x, graph.linear(mixed, f"{name}.attn.proj", layer_scale=f"{name}.ls1.gamma"))
    hidden = graph.linear(graph.norm(x, f"{name}.norm2"), f"{name}.mlp.fc1")
    hidden = graph("QuickGelu" if graph.shape.quick_gelu else "FastGelu", hidden, domain=_MICROSOFT)
    return graph("Add", x, graph.linear(hidden, f"{name}.mlp.fc2", layer_scale=f"{name}.ls2.gamma"))


def _pooled(graph: _Graph, vit: Vit, size: int, tokens: str) -> str:
    """Average pooling of the patch tokens, written as a product with a constant matrix."""
    side = size // vit.patch
    one_hot = torch.eye(side**2).view(-1, side, side)
    shares = nn.functional.adaptive_avg_pool2d(one_hot, PATCH_GRID).flatten(1)
    shares = nn.functional.pad(shares, (0, 0, vit.embeddings(side)[0].shape[1], 0))
    return graph("Flatten", graph("MatMul", graph("Transpose", tokens, perm=[0, 2, 1]), shares))
