"""Rewrites of an exported graph that make it faster and leave its results, up to rounding, as they were."""

from operator import attrgetter
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.nn.utils.fusion import fuse_conv_bn_weights

aten = torch.ops.aten


def speed_up(network: GraphModule) -> GraphModule:
    """Rewrite `network` in place, for batches whose channels come last in memory."""
    for node in list(network.graph.nodes):
        if node.target is aten.batch_norm.default:
            _fold_batch_norm(network, node)
        elif node.target is aten.view.default:
            node.target = aten.reshape.default  # a view needs the strides that it was exported with
    for node in network.graph.find_nodes(op="call_function", target=aten.conv2d.default):
        if weights := _stored(network, _arguments(node), "weight"):
            node.update_arg(
                1, _store(network, node, "weight", weights[0].contiguous(memory_format=torch.channels_last))
            )
    network.recompile()
    return network


def _fold_batch_norm(network: GraphModule, node: Node) -> None:
    norm = _arguments(node)
    source = norm["input"]
    if norm["training"] or source.target is not aten.conv2d.default or len(source.users) > 1:
        return
    convolution = _arguments(source)
    weights = _stored(network, convolution, "weight", "bias")
    statistics = _stored(network, norm, "running_mean", "running_var", "weight", "bias")
    if not weights or not statistics:
        return
    mean, variance, scale, shift = statistics
    weight, bias = fuse_conv_bn_weights(weights[0], weights[1], mean, variance, norm["eps"], scale, shift)
    convolution["weight"] = _store(network, source, "weight", weight)
    convolution["bias"] = _store(network, source, "bias", bias)
    source.args, source.kwargs = tuple(convolution.values()), {}
    node.replace_all_uses_with(source)
    network.graph.erase_node(node)


def _arguments(node: Node) -> dict[str, Any]:
    """Every argument of an operator by name and in order, defaults included."""
    schema = node.target._schema.arguments  # type: ignore[union-attr]
    given = dict(zip((argument.name for argument in schema), node.args, strict=False)) | dict(node.kwargs)
    return {argument.name: given.get(argument.name, argument.default_value) for argument in schema}


def _stored(network: GraphModule, arguments: dict[str, Any], *names: str) -> list[Any]:
    """The named arguments' tensors (None where unset), or nothing if the graph computes one of them."""
    nodes = [arguments[name] for name in names]
    if any(node is not None and node.op != "get_attr" for node in nodes):
        return []
    return [None if node is None else attrgetter(node.target)(network) for node in nodes]


def _store(network: GraphModule, user: Node, role: str, tensor: torch.Tensor) -> Node:
    """Keep a tensor under a name of its own, since the one that it replaces may be shared."""
    name = f"_{user.name}_{role}"
    network.register_buffer(name, tensor.detach())
    with network.graph.inserting_before(user):
        return network.graph.get_attr(name)
