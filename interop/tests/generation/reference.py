"""Writes what transformers computes for language models: `reference.py FOLDER small | large | HUB_ID`."""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

SMALL = dict(
    vocab_size=320,
    hidden_size=64,
    intermediate_size=96,
    num_hidden_layers=4,
    num_attention_heads=4,
    num_key_value_heads=2,
    max_position_embeddings=512,
    pad_token_id=0,
    bos_token_id=1,
    eos_token_id=2,
)
LLAMA3_ROPE = dict(
    rope_type="llama3",
    rope_theta=5e5,
    factor=8.0,
    low_freq_factor=1.0,
    high_freq_factor=4.0,
    original_max_position_embeddings=64,
)
SMALL_MODELS = {
    "llama": ("llama", torch.float32, dict(attention_bias=True, mlp_bias=True, num_key_value_heads=4)),
    "llama3": ("llama", torch.bfloat16, dict(rope_parameters=LLAMA3_ROPE, head_dim=32, tie_word_embeddings=True)),
    "linear-rope": ("llama", torch.float16, dict(rope_parameters=dict(rope_type="linear", rope_theta=1e4, factor=4.0))),
    "mistral": ("mistral", torch.bfloat16, dict(sliding_window=24, num_key_value_heads=1)),
    "qwen2": ("qwen2", torch.bfloat16, dict(use_sliding_window=True, sliding_window=24, max_window_layers=2)),
    "smollm3": ("smollm3", torch.bfloat16, dict(no_rope_layer_interval=2)),
}
LARGE = dict(SMALL, hidden_size=2048, intermediate_size=8192, num_hidden_layers=9, num_attention_heads=32, num_key_value_heads=8)
CHAT = [
    {"role": "user", "content": "Name a flower, s'il vous plaît."},
    {"role": "assistant", "content": "The rose."},
    {"role": "user", "content": "Now write a long story about it."},
]


def random_model(kind, dtype, settings):
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **settings), dtype=dtype)
    model.to_empty(device="cpu").tie_weights()
    for name, weight in model.named_parameters():
        # Large enough that attention is uneven, and that a missing bias or gain would show.
        reach = 3 * weight.shape[-1] ** -0.5
        centre = 1 if "norm" in name else 0
        weight.data.uniform_(centre - reach, centre + reach)
    return model


def write_reference(source, prompt, count, path):
    """The prompt, its greedy continuation, and the logits after every token but the last."""
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    tokens, logits, cache = list(prompt), [], None
    for step in range(count):
        output = model(torch.tensor([tokens[-1:] if step else tokens]), past_key_values=cache)
        cache = output.past_key_values
        logits.append(output.logits[0])
        tokens.append(int(output.logits[0, -1].argmax()))
    tensors = {"prompt": prompt, "answer": tokens[len(prompt) :]}
    tensors = {name: torch.tensor(ids, dtype=torch.int32) for name, ids in tensors.items()}
    save_file({**tensors, "logits": torch.cat(logits)}, path)
    return tokens[len(prompt) :]


def main(folder, what):
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    if what == "small":
        for name, (kind, dtype, settings) in SMALL_MODELS.items():
            random_model(kind, dtype, {**SMALL, **settings}).save_pretrained(folder / name, max_shard_size="100KB")
            write_reference(folder / name, torch.randint(320, (110,)).tolist(), 30, folder / f"{name}.safetensors")
    elif what == "large":
        random_model("llama", torch.bfloat16, LARGE).save_pretrained(folder / what, max_shard_size="500MB")
        write_reference(folder / what, [5, 80, 300, 17], 3, folder / "large.safetensors")
    else:
        tokenizer = AutoTokenizer.from_pretrained(what)
        prompt = tokenizer.apply_chat_template(CHAT, add_generation_prompt=True, return_dict=True)["input_ids"]
        answer = write_reference(what, prompt, 40, folder / "hub.safetensors")
        print(json.dumps({"messages": CHAT, "promptTokens": len(prompt), "text": tokenizer.decode(answer)}))


main(Path(sys.argv[1]), sys.argv[2])
