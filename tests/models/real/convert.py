"""Fetches a checkpoint of SmolLM2 or SmolLM3, and writes it as a GGUF file for llama.cpp.

python convert.py HuggingFaceTB/SmolLM2-135M-Instruct model.gguf
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  Teaches numpy the checkpoint's bfloat16.
import numpy
from huggingface_hub import snapshot_download
from safetensors import safe_open

# By `model_type`: the network, how text is split, the weights' precision, and a chat template.
# The checkpoints' own templates leave out tools, or earlier calls of them, without a word.
KINDS = {
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm", "Q8_0", "smollm2.jinja"),
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe", "Q4_0", "smollm3.jinja"),
}


def convert(repository, target):
    described = ["config.json", "tokenizer.json"]
    folder = Path(snapshot_download(repository, allow_patterns=[*described, "model*.safetensors"]))
    config, tokenizer = (json.loads((folder / name).read_bytes()) for name in described)
    network, splitting, precision, template = KINDS[config["model_type"]]
    # Written under another name first, so that a broken download never looks like a model.
    unfinished = target.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, gguf.MODEL_ARCH_NAMES[network])
    writer.add_name(repository)
    describe_network(writer, config)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{precision}"])
    describe_tokenizer(writer, config, tokenizer, splitting)
    writer.add_chat_template(Path(__file__).with_name(template).read_text())
    names = gguf.get_tensor_name_map(network, config["num_hidden_layers"])
    for shard in sorted(folder.glob("model*.safetensors")):
        add_weights(writer, config, shard, names, precision)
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
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)


def describe_tokenizer(writer, config, tokenizer, splitting):
    tokens = {id: (text, gguf.TokenType.NORMAL) for text, id in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    texts, kinds = zip(*(tokens[id] for id in range(len(tokens))), strict=True)
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitting)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer, config, path, names, precision):
    with safe_open(path, framework="numpy") as checkpoint:
        for key in checkpoint.keys():  # noqa: SIM118  It is no dict.
            name = names.get_name(key, try_suffixes=[".weight"])
            weights = checkpoint.get_tensor(key).astype(numpy.float32)
            if key.endswith(("q_proj.weight", "k_proj.weight")):
                weights = weights[paired_rows(len(weights), head_size(config))]
            if weights.ndim == 1:
                writer.add_tensor(name, weights)
            else:
                # The embeddings also choose the next token, which suffers most from few bits.
                kind = gguf.GGMLQuantizationType["Q8_0" if "embed_tokens" in key else precision]
                writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)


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
