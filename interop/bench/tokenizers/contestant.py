"""Times one library on one task, in a process of its own. `contestant.mjs` does the same for JavaScript."""

import gc
import json
import sys
import time

job = json.loads(sys.argv[1])


def load():
    """Returns functions that encode a text, that list the ids of a result, and that decode."""
    if job["library"] == "gigatoken":
        tokenizer = gigatoken.Tokenizer(job["tokenizer"])
        return tokenizer.encode, lambda ids: ids.tolist(), None
    tokenizer = tokenizers.Tokenizer.from_file(job["tokenizer"])
    if job["library"] == "hf-1.0":
        tokenizers.set_max_threads(1)
        tokenizer = tokenizer.compile()
    encode = tokenizer.encode
    return lambda text: encode(text, add_special_tokens=False), lambda encoding: encoding.ids, tokenizer.decode


def timed(action, warm, items):
    for item in warm:
        action(item)
    gc.disable()
    start = time.perf_counter()
    for item in items:
        action(item)
    return time.perf_counter() - start


def run():
    start = time.perf_counter()
    if job["task"] == "train":
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(job["json"]))
        trainer = getattr(tokenizers.trainers, job["trainer"])(show_progress=False, **job["options"])
        tokenizer.train([job["file"]], trainer)
        return {"seconds": time.perf_counter() - start, "check": tokenizer.get_vocab_size()}

    encode, ids_of, decode = load()
    if job["task"] == "load":
        ids = ids_of(encode("Hello, world"))
        return {"seconds": time.perf_counter() - start, "check": sum(ids)}

    warm, texts = json.load(open(job["corpus"], encoding="utf8"))
    size = len("".join(texts).encode())
    if job["task"] == "decode":
        # Version 1.0 takes its own encodings, which spares it reading a list.
        ready = encode if job["library"] == "hf-1.0" else lambda text: ids_of(encode(text))
        lists = [ready(text) for text in texts]
        seconds = timed(decode, [ready(text) for text in warm], lists)
        return {"seconds": seconds, "bytes": size, "check": sum(len(decode(ids).encode()) for ids in lists[::20])}

    action = (lambda text: encode(text).offsets) if job["task"] == "offsets" else encode
    seconds = timed(action, warm, texts)
    return {"seconds": seconds, "bytes": size, "check": sum(sum(ids_of(encode(text))) for text in texts[::20])}


if job["library"] == "gigatoken":
    import gigatoken
else:
    import tokenizers

print(json.dumps(run()))
