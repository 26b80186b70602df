"""Answers one JSON request on standard input with Hugging Face tokenizers."""

import json
import sys

from tokenizers import Tokenizer, decoders, implementations, trainers


def describe(encoding):
    return {
        "ids": encoding.ids,
        "tokens": encoding.tokens,
        "offsets": encoding.offsets,
        "typeIds": encoding.type_ids,
        "attentionMask": encoding.attention_mask,
        "specialTokensMask": encoding.special_tokens_mask,
        "wordIds": encoding.word_ids,
        "sequenceIds": encoding.sequence_ids,
    }


def or_error(action, *arguments):
    try:
        return action(*arguments)
    except BaseException as error:  # A Rust panic is not an Exception.
        return {"error": str(error), "panicked": not isinstance(error, Exception)}


def encode_one(tokenizer, given, add_special_tokens):
    is_words = isinstance(given, dict)
    sequences = list(given.values()) if is_words else given if isinstance(given, list) else [given]
    encoding = tokenizer.encode(*sequences, is_pretokenized=is_words, add_special_tokens=add_special_tokens)
    return {
        **describe(encoding),
        "overflowing": [describe(window) for window in encoding.overflowing],
        "decoded": [tokenizer.decode(encoding.ids, skip_special_tokens=skip) for skip in (True, False)],
    }


def encode(jobs):
    def run(job):
        tokenizer = Tokenizer.from_str(job["definition"])
        tokenizer.encode_special_tokens = job.get("encodeSpecialTokens", False)
        add = job.get("addSpecialTokens", True)
        return [or_error(encode_one, tokenizer, given, add) for given in job["inputs"]]

    return [or_error(run, job) for job in jobs]


def decode(definition, lists):
    tokenizer = Tokenizer.from_str(definition)

    def streamed(ids):
        stream = decoders.DecodeStream(skip_special_tokens=False)
        return [stream.step(tokenizer, id) or "" for id in ids]

    return [{"whole": tokenizer.decode(ids, skip_special_tokens=False), "steps": or_error(streamed, ids)} for ids in lists]


def look_up(definition, pair, count):
    encoding = Tokenizer.from_str(definition).encode(*pair)
    of_token = ["token_to_sequence", "token_to_chars", "token_to_word"]
    of_sequence = ["word_to_tokens", "word_to_chars", "char_to_token", "char_to_word"]
    return [
        [getattr(encoding, name)(index) for name in of_token]
        + [getattr(encoding, name)(index, sequence) for name in of_sequence for sequence in (0, 1)]
        for index in range(count)
    ]


def train(definition, trainer, options, files):
    tokenizer = Tokenizer.from_str(definition)
    tokenizer.train(files, getattr(trainers, trainer)(show_progress=False, **options))
    return tokenizer.to_str()


def ready_made(name, options):
    return getattr(implementations, name)(**options).to_str()


request = json.load(sys.stdin)
sys.stdout.write(json.dumps(globals()[request["action"]](*request["arguments"])))
