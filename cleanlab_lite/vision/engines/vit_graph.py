"""Write a plain timm ViT as an ONNX graph with int8 weights.

torch's exporter and ONNX Runtime's quantiser take several seconds for each image size. This takes
a fraction of one, fuses the attention, and computes only the class token in the last block.
"""

from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.engines.base import PATCH_GRID, patch_block

_MICROSOFT = "com.microsoft"
_MAX_PARAMETERS = 1_500_000_000  # At one byte each, they fit in an ONNX file's 2 GiB.


class _Graph:
    """Builds a graph. A call adds a node and returns its output's name. Arrays become constants."""

    def __init__(self, bits: int) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._top = 2 ** (bits - 1) - 1

    def __call__(self, op: str, *inputs: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(op, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def linear(self, x: str, weight: Tensor, bias: Tensor | None) -> str:
        """A linear layer whose weights are quantised, with a scale for each output channel."""
        scale = weight.abs().amax(1).clamp(min=1e-20) / self._top
        quantised = (weight / scale[:, None]).round().to(torch.int8).T
        bias = torch.zeros(len(weight)) if bias is None else bias
        return self("DynamicQuantizeMatMul", x, quantised, scale, "", bias, domain=_MICROSOFT)

    def linear_with_layer_scale(self, x: str, layer: Any, layer_scale: nn.Module) -> str:
        gamma = getattr(layer_scale, "gamma", torch.ones(len(layer.weight)))
        return self.linear(x, layer.weight * gamma[:, None], layer.bias * gamma)

    def norm(self, x: str, layer: Any) -> str:
        return self("LayerNormalization", x, layer.weight, layer.bias, epsilon=layer.eps)

    def _constant(self, value: Any) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


@torch.no_grad()
def convert(model: Any, backbone: Backbone, size: int, bits: int) -> bytes:
    """Serialise a graph from uint8 `pixels` (size, size, 3) to the torch engine's outputs (1, d).

    Raises NotImplementedError for another kind of network. The caller must compare the outputs
    with the model's, since a variant can have the same parts and use them otherwise.
    """
    graph = _Graph(bits)
    try:
        is_plain = type(model).__name__ == "VisionTransformer" and model.global_pool == "token"
        if not is_plain or sum(each.numel() for each in model.parameters()) > _MAX_PARAMETERS:
            raise NotImplementedError
        x, outputs = _tokens(graph, model, backbone, size), []
        for number, block in enumerate(model.blocks):
            x = _block(graph, block, x, last=number == len(model.blocks) - 1)
            if backbone.has_patch_view and number == patch_block(len(model.blocks)):
                outputs.append(_pooled(graph, model, graph.norm(x, model.norm)))
        last = graph("Concat", graph("Flatten", graph.norm(x, model.norm)), *outputs, axis=1)
    except (AttributeError, TypeError) as error:
        raise NotImplementedError from error
    source = helper.make_tensor_value_info("pixels", TensorProto.UINT8, (size, size, 3))
    result = helper.make_tensor_value_info(last, TensorProto.FLOAT, None)
    whole = helper.make_graph(graph.nodes, "vit", [source], [result], graph.constants)
    operators = [helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)]
    return helper.make_model(whole, opset_imports=operators, ir_version=8).SerializeToString()


def _tokens(graph: _Graph, model: Any, backbone: Backbone, size: int) -> str:
    """The patch embedding, with the normalisation of the pixels folded into it."""
    layer = model.patch_embed.proj
    if layer.kernel_size != layer.stride or size % layer.stride[0] or layer.weight.shape[1] != 3:
        raise NotImplementedError
    patch, std = layer.stride[0], torch.tensor(backbone.config["std"])
    weight, side = (layer.weight.permute(0, 2, 3, 1) / (255 * std)).flatten(1).T, size // patch
    black = backbone.normalise(torch.zeros(1, size, size, 3))
    offsets, prefix = model._pos_embed(model.patch_embed(black)), model.num_prefix_tokens
    x = graph("Reshape", "pixels", [side, patch, side, 3 * patch])
    x = graph("Reshape", graph("Transpose", x, perm=[0, 2, 1, 3]), [1, side**2, -1])
    x = graph("MatMul", graph("Cast", x, to=TensorProto.FLOAT), weight)
    x = graph("Concat", offsets[:, :prefix], graph("Add", x, offsets[:, prefix:]), axis=1)
    return x if isinstance(model.norm_pre, nn.Identity) else graph.norm(x, model.norm_pre)


def _block(graph: _Graph, block: Any, x: str, last: bool) -> str:
    attention, mlp, normed = block.attn, block.mlp, graph.norm(x, block.norm1)
    if mlp.fc1.out_features != mlp.fc2.in_features:
        raise NotImplementedError
    query = normed
    if last:  # Only the class token is needed.
        x, query = (graph("Slice", each, [0], [1], [1]) for each in (x, normed))
    biases = [None] * 3 if attention.qkv.bias is None else attention.qkv.bias.chunk(3)
    parts = map(graph.linear, (query, normed, normed), attention.qkv.weight.chunk(3), biases)
    mixed = graph("MultiHeadAttention", *parts, num_heads=attention.num_heads, domain=_MICROSOFT)
    x = graph("Add", x, graph.linear_with_layer_scale(mixed, attention.proj, block.ls1))
    hidden = graph.linear(graph.norm(x, block.norm2), mlp.fc1.weight, mlp.fc1.bias)
    activation = "QuickGelu" if type(mlp.act).__name__ == "QuickGELU" else "FastGelu"
    hidden = graph(activation, hidden, domain=_MICROSOFT)
    return graph("Add", x, graph.linear_with_layer_scale(hidden, mlp.fc2, block.ls2))


def _pooled(graph: _Graph, model: Any, tokens: str) -> str:
    """Average pooling of the patch tokens, written as a product with a constant matrix."""
    rows, columns = model.patch_embed.grid_size
    one_hot = torch.eye(rows * columns).view(-1, rows, columns)
    shares = nn.functional.adaptive_avg_pool2d(one_hot, PATCH_GRID).flatten(1)
    shares = nn.functional.pad(shares, (0, 0, model.num_prefix_tokens, 0))
    return graph("Flatten", graph("MatMul", graph("Transpose", tokens, perm=[0, 2, 1]), shares))
