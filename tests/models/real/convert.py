"""Fetches a SmolLM2 checkpoint and writes it as an 8-bit GGUF file for llama.cpp.

python convert.py HuggingFaceTB/SmolLM2-135M-Instruct model.gguf
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  Teaches numpy the checkpoint's bfloat16.
import numpy
from huggingface_hub import hf_hub_download
from safetensors import safe_open

EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0
# The checkpoint's own template leaves tools out without a word.
TEMPLATE = Path(__file__).with_name("tools.jinja")


def convert(repository, target):
    config, tokenizer = (
        json.loads(Path(hf_hub_download(repository, name)).read_bytes())
        for name in ("config.json", "tokenizer.json")
    )
    # Written under another name first, so that a broken download never looks like a model.
    unfinished = target.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    writer.add_name(repository)
    describe_network(writer, config)
    describe_tokenizer(writer, config, tokenizer)
    add_weights(writer, config, hf_hub_download(repository, "model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.rename(target)


def describe_network(writer, config):
    settings = {
        "vocab_size": writer.add_vocab_size,
        "max_position_embeddings": writer.add_context_length,
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
    }
    for key, add in settings.items():
        add(config[key])
    writer.add_rope_dimension_count(head_size(config))
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)


def describe_tokenizer(writer, config, tokenizer):
    by_id = {id: token for token, id in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        if added["special"]:
            kinds[added["id"]] = gguf.TokenType.CONTROL
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[id] for id in range(len(by_id))])
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(TEMPLATE.read_text())


def add_weights(writer, config, path):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(path, framework="numpy") as checkpoint:
        for key in checkpoint.keys():  # noqa: SIM118  It is no dict.
            name = names.get_name(key, try_suffixes=[".weight"])
            weights = checkpoint.get_tensor(key).astype(numpy.float32)
            if key.endswith(("q_proj.weight", "k_proj.weight")):
                weights = weights[paired_rows(len(weights), head_size(config))]
            if weights.ndim == 1:
                writer.add_tensor(name, weights)
            else:
                writer.add_tensor(name, gguf.quantize(weights, EIGHT_BITS), raw_dtype=EIGHT_BITS)


def head_size(config):
    return config["hidden_size"] // config["num_attention_heads"]


def paired_rows(rows, size):
    """The checkpoint rotates each row of a head with the one half a head on; llama.cpp, with the next."""
    half = size // 2
    return [
        head + row + offset for head in range(0, rows, size) for row in range(half) for offset in (0, half)
    ]


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
