"""Greedy decoding in transformers or llama.cpp, on commands: `peer.py transformers|PRECISION MODEL_FOLDER [GGUF_FOLDER]`."""

import ctypes
import json
import os
import sys
import time
from pathlib import Path

import numpy as np

THREADS = len(os.sched_getaffinity(0))
GGUF_PARTS = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def read_bfloat16(path):
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(bytes(data[8:start])).items():
        if name != "__metadata__":
            first, last = entry["data_offsets"]
            halves = data[start + first : start + last].view(np.uint16)
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def write_gguf(folder, path):
    import gguf

    config = json.loads((folder / "config.json").read_text())
    width, heads = config["hidden_size"], config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("no_vocab")
    for name, weight in read_bfloat16(folder / "model.safetensors"):
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbours where transformers rotates a head's two halves.
            weight = weight.reshape(-1, 2, width // heads // 2, width).swapaxes(1, 2).reshape(weight.shape)
        for part, short in GGUF_PARTS.items():
            name = name.replace(part, short)
        writer.add_tensor(name, weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def gguf_path(folder, precision, cache):
    import llama_cpp

    path, partial = cache / f"{folder.name}-{precision}.gguf", cache / f"{precision}.partial"
    if path.exists():
        return path
    cache.mkdir(parents=True, exist_ok=True)
    if precision == "fp32":
        write_gguf(folder, partial)
    else:
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype = dict(int8=llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0, int4=llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0)[precision]
        source = gguf_path(folder, "fp32", cache)
        assert llama_cpp.llama_model_quantize(bytes(source), bytes(partial), ctypes.byref(settings)) == 0
    return partial.rename(path)


class LlamaCpp:
    """With and without flash attention, since neither is always the faster."""

    def __init__(self, path):
        self.path = str(path)
        self.models = [self.open(flash_attn=flash) for flash in (False, True)]

    def open(self, **settings):
        from llama_cpp import Llama

        return Llama(self.path, n_ctx=1280, n_threads=THREADS, n_threads_batch=THREADS, verbose=False, **settings)

    def steps(self, tokens, variant):
        model = self.models[variant]
        model.reset()
        while True:
            model.eval(tokens)
            tokens = [int(np.ctypeslib.as_array(model._ctx.get_logits_ith(-1), (model.n_vocab(),)).argmax())]
            yield tokens[0]

    def loss(self, texts):
        model, total = self.open(logits_all=True), 0
        for tokens in texts:
            model.reset()
            model.eval(tokens)
            logits = model.scores[: len(tokens) - 1]
            total += float((np.log(np.exp(logits).sum(1)) - logits[range(len(logits)), tokens[1:]]).mean())
        return total / len(texts)


class Transformers:
    def __init__(self, folder):
        import torch
        from transformers import AutoModelForCausalLM

        self.torch = torch
        self.model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    def steps(self, tokens, variant):
        cache = None
        while True:
            with self.torch.inference_mode():
                output = self.model(self.torch.tensor([tokens]), past_key_values=cache, logits_to_keep=1)
            cache, tokens = output.past_key_values, [int(output.logits[0, -1].argmax())]
            yield tokens[0]


def generate(prompt, count, variant=0):
    began, steps = time.perf_counter(), engine.steps(prompt, variant)
    tokens = [next(steps)]
    first = time.perf_counter()
    tokens += [next(steps) for _ in range(count - 1)]
    return dict(tokens=tokens, promptSeconds=first - began, decodeSeconds=time.perf_counter() - first)


kind, folder = sys.argv[1], Path(sys.argv[2])
engine = Transformers(folder) if kind == "transformers" else LlamaCpp(gguf_path(folder, kind, Path(sys.argv[3])))
for line in sys.stdin:
    request = json.loads(line)
    command = generate if request["command"] == "generate" else engine.loss
    print("\n@" + json.dumps(dict(id=request["id"], result=command(**request["arguments"]))), flush=True)
