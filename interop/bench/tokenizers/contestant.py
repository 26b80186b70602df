"""Times one library on one task, in a process of its own. `contestant.mjs` does the same for JavaScript."""

import gc
import json
import sys
import time

job = json.loads(sys.argv[1])


def load():
    """Returns the tokenizer, a function that encodes a text, a loop of the same, and one that lists ids."""
    if job["library"] == "gigatoken":
        tokenizer = gigatoken.Tokenizer(job["tokenizer"])
        return tokenizer, tokenizer.encode, each(tokenizer.encode), lambda ids: ids.tolist()
    tokenizer = tokenizers.Tokenizer.from_file(job["tokenizer"])
    if job["library"] == "hf-1.0":
        tokenizers.set_max_threads(1)
        tokenizer = tokenizer.compile()
    encode = tokenizer.encode

    def encode_all(texts):
        for text in texts:
            encode(text, add_special_tokens=False)

    return tokenizer, lambda text: encode(text, add_special_tokens=False), encode_all, lambda encoding: encoding.ids


def timed(run, warm, items):
    until = time.perf_counter() + job["warmSeconds"]
    while time.perf_counter() < until:
        run(warm)
    gc.disable()
    start = time.perf_counter()
    run(items)
    return time.perf_counter() - start


def each(action):
    """A loop that calls the library directly: a wrapper for each text would count against it."""

    def run(items):
        for item in items:
            action(item)

    return run


def run():
    start = time.perf_counter()
    if job["task"] == "train":
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(job["json"]))
        trainer = getattr(tokenizers.trainers, job["trainer"])(show_progress=False, **job["options"])
        tokenizer.train([job["file"]], trainer)
        return {"seconds": time.perf_counter() - start, "check": tokenizer.get_vocab_size()}

    tokenizer, encode, encode_all, ids_of = load()
    if job["task"] == "load":
        ids = ids_of(encode("Hello, world"))
        return {"seconds": time.perf_counter() - start, "check": sum(ids)}

    warm, texts = json.load(open(job["corpus"], encoding="utf8"))
    size = len("".join(texts).encode())
    if job["task"] == "decode":
        decode = tokenizer.decode
        if job["library"] == "hf-1.0":
            # It takes its own encodings, which spares it reading a list.
            ready = [encode(text) for text in warm + texts]
        else:
            ready = [ids_of(encoded) for encoded in tokenizer.encode_batch_fast(warm + texts, add_special_tokens=False)]
        lists = ready[len(warm) :]
        seconds = timed(each(decode), ready[: len(warm)], lists)
        return {"seconds": seconds, "bytes": size, "check": sum(len(decode(ids).encode()) for ids in lists[::20])}

    loop = each(lambda text: encode(text).offsets) if job["task"] == "offsets" else encode_all
    seconds = timed(loop, warm, texts)
    return {"seconds": seconds, "bytes": size, "check": sum(sum(ids_of(encode(text))) for text in texts[::20])}


if job["library"] == "gigatoken":
    import gigatoken
else:
    import tokenizers

print(json.dumps(run()))
