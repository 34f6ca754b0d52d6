"""Turn a BERT checkpoint into the small int8 files that the embedder runs. Done once a machine."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

_FUSED = "com.microsoft"


def build(repository: str, revision: str, folder: Path) -> None:
    """Download the checkpoint, and write `pieces.model`, `words.npy` and `encoder.onnx`."""

    def fetch(name: str) -> Path:
        return Path(hf_hub_download(repository, name, revision=revision))

    config = json.loads(fetch("config.json").read_bytes())
    shutil.copyfile(fetch("sentencepiece.bpe.model"), folder / "pieces.model")
    weights = load_file(fetch("model.safetensors"))
    # The word table is four fifths of the model. Outside the graph it is memory-mapped, so a
    # process pays only for the words that it meets.
    words = weights["embeddings.word_embeddings.weight"]
    np.save(folder / "words.npy", words.astype(np.float16))
    onnx.save(_encoder(weights, config), folder / "encoder.onnx")


def _encoder(weights: dict[str, Any], config: dict[str, Any]) -> onnx.ModelProto:
    nodes: list[onnx.NodeProto] = []
    constants: list[TensorProto] = []

    def constant(array: Any) -> str:
        constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(constants)}"))
        return constants[-1].name

    def node(op: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op, inputs, [f"n{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def dense(x: str, name: str) -> str:
        matrix = weights[f"{name}.weight"].T
        # Seven bits, since eight overflow on processors without VNNI.
        scale = np.abs(matrix).max(axis=0) / np.float32(63)
        quantised = np.round(matrix / scale).astype(np.int8)
        parts = constant(quantised), constant(scale), "", constant(weights[f"{name}.bias"])
        return node("DynamicQuantizeMatMul", x, *parts, domain=_FUSED)

    def norm(x: str, skip: str, name: str) -> str:
        parts = (constant(weights[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias"))
        epsilon = config["layer_norm_eps"]
        return node("SkipLayerNormalization", x, skip, *parts, domain=_FUSED, epsilon=epsilon)

    places = weights["embeddings.position_embeddings.weight"]
    places = places + weights["embeddings.token_type_embeddings.weight"][0]
    length = node("Shape", "words", start=1, end=2)
    x = norm("words", node("Slice", constant(places), constant([0]), length), "embeddings")
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        parts = (dense(x, f"{layer}.attention.self.{part}") for part in ("query", "key", "value"))
        heads = config["num_attention_heads"]
        y = node("MultiHeadAttention", *parts, domain=_FUSED, num_heads=heads)
        x = norm(dense(y, f"{layer}.attention.output.dense"), x, f"{layer}.attention.output")
        y = node("Gelu", dense(x, f"{layer}.intermediate.dense"), domain=_FUSED)
        x = norm(dense(y, f"{layer}.output.dense"), x, f"{layer}.output")
    mean = node("ReduceMean", x, axes=[1], keepdims=0)

    width = config["hidden_size"]
    graph = helper.make_graph(
        nodes,
        "encoder",
        [helper.make_tensor_value_info("words", TensorProto.FLOAT, ["texts", "length", width])],
        [helper.make_tensor_value_info(mean, TensorProto.FLOAT, ["texts", width])],
        constants,
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)
