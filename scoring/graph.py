"""Inference optimisations of an exported graph. They change its results only by rounding."""

from operator import attrgetter
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torch.nn.utils.fusion import fuse_conv_bn_weights

aten = torch.ops.aten


def portable(program: ExportedProgram) -> GraphModule:
    """The program's graph, without its assumptions about the strides, types and device that it was exported with."""
    network = program.module(check_guards=False)
    for node in list(network.graph.nodes):
        if node.target is aten.view.default:
            node.target = aten.reshape.default
        elif node.target is aten._assert_tensor_metadata.default:
            network.graph.erase_node(node)
    network.recompile()
    return network


def speed_up(network: GraphModule, dtype: torch.dtype = torch.float32, onednn: bool = True) -> GraphModule:
    """Rewrite a `portable` graph in place, for channels-last batches.

    With another `dtype` it must run under autocast, and its weights are cast here once rather than in every pass.
    `onednn` uses private torch operators, so the caller must check the result and be ready to do without.
    """
    for node in network.graph.find_nodes(op="call_function", target=aten.batch_norm.default):
        _fold_batch_norm(network, node)
    for node in list(network.graph.nodes):
        if node.target in (aten.conv2d.default, aten.linear.default):
            _prepare_weight(network, node, dtype, onednn)
    for node in network.graph.find_nodes(op="get_attr"):
        if not node.users:
            network.graph.erase_node(node)
    network.recompile()
    return network


def _prepare_weight(network: GraphModule, node: Node, dtype: torch.dtype, onednn: bool) -> None:
    if not (stored := _constants(network, _arguments(node), "weight", "bias")) or stored[0].dtype != torch.float32:
        return
    weight, bias = (None if tensor is None else tensor.detach().to(dtype) for tensor in stored)
    assert weight is not None
    if node.target is aten.linear.default:
        node.update_arg(1, _add_buffer(network, node, "weight", weight))
    elif onednn and weight.is_cpu and torch.backends.mkldnn.is_available():
        _use_onednn(network, node, weight, bias)
    else:
        node.update_arg(1, _add_buffer(network, node, "weight", weight.contiguous(memory_format=torch.channels_last)))


def _use_onednn(network: GraphModule, node: Node, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
    """Prepack the weight in oneDNN's layout, which `conv2d` would do in every pass, and fuse a following ReLU."""
    given, activation = _arguments(node), "none"
    geometry = [given[name] for name in ("padding", "stride", "dilation", "groups")]
    if len(node.users) == 1 and (user := next(iter(node.users))).target in (aten.relu.default, aten.relu_.default):
        activation = "relu"
        user.replace_all_uses_with(node)
        network.graph.erase_node(user)
    with network.graph.inserting_before(node):
        source = network.graph.call_function(aten.to.dtype, (given["input"], weight.dtype))
    packed = _add_buffer(network, node, "weight", torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry))
    shift = None if bias is None else _add_buffer(network, node, "bias", bias)
    node.target = torch.ops.mkldnn._convolution_pointwise.default
    node.args, node.kwargs = (source, packed, shift, *geometry, activation, [], None), {}


def _fold_batch_norm(network: GraphModule, node: Node) -> None:
    norm = _arguments(node)
    source = norm["input"]
    if norm["training"] or source.target is not aten.conv2d.default or len(source.users) > 1:
        return
    convolution = _arguments(source)
    weights = _constants(network, convolution, "weight", "bias")
    statistics = _constants(network, norm, "running_mean", "running_var", "weight", "bias")
    if not weights or not statistics:
        return
    mean, variance, scale, shift = statistics
    weight, bias = fuse_conv_bn_weights(weights[0], weights[1], mean, variance, norm["eps"], scale, shift)
    convolution["weight"] = _add_buffer(network, source, "weight", weight)
    convolution["bias"] = _add_buffer(network, source, "bias", bias)
    source.args, source.kwargs = tuple(convolution.values()), {}
    node.replace_all_uses_with(source)
    network.graph.erase_node(node)


def _arguments(node: Node) -> dict[str, Any]:
    """Every argument of an operator by name and in order, defaults included."""
    schema = node.target._schema.arguments  # type: ignore[union-attr]
    given = dict(zip((argument.name for argument in schema), node.args, strict=False)) | dict(node.kwargs)
    return {argument.name: given.get(argument.name, argument.default_value) for argument in schema}


def _constants(network: GraphModule, arguments: dict[str, Any], *names: str) -> list[Any]:
    """The named arguments' tensors (None where unset), or nothing if the graph computes one of them."""
    nodes = [arguments[name] for name in names]
    if any(node is not None and node.op != "get_attr" for node in nodes):
        return []
    return [None if node is None else attrgetter(node.target)(network) for node in nodes]


def _add_buffer(network: GraphModule, user: Node, role: str, tensor: torch.Tensor) -> Node:
    """Register a tensor under a new name, since the one that it replaces may be shared."""
    name = f"_{user.name}_{role}"
    network.register_buffer(name, tensor.detach())
    with network.graph.inserting_before(user):
        return network.graph.get_attr(name)
