"""Reads a list of [task, model, inputs] as JSON, and prints what the Python libraries answer to each."""

import json
import sys

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import pipeline

FP32 = {"dtype": torch.float32}


def embed(model, texts):
    return SentenceTransformer(model, model_kwargs=FP32).encode(texts, batch_size=1).tolist()


def rerank(model, pairs):
    return CrossEncoder(model, model_kwargs=FP32).predict(pairs, batch_size=1, activation_fn=torch.nn.Identity()).tolist()


def classify(model, texts):
    return pipeline("text-classification", model, **FP32)(texts, top_k=None, truncation=True)


tasks = {"embed": embed, "rerank": rerank, "classify": classify}
json.dump([tasks[task](model, inputs) for task, model, inputs in json.load(sys.stdin)], sys.stdout)
