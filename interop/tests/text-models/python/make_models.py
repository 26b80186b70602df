"""Saves small, randomly initialised models of each architecture into a folder."""

import shutil
import sys
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoTokenizer

root = Path(sys.argv[1])
torch.manual_seed(1)
TOKENIZERS = {
    "bert": "google-bert/bert-base-uncased",
    "distilbert": "google-bert/bert-base-uncased",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}
# Long enough to reach each of MPNet's distance buckets.
LENGTHS = {"mpnet": 160}
tokenizers = {
    family: AutoTokenizer.from_pretrained(name, model_max_length=LENGTHS.get(family, 64)) for family, name in TOKENIZERS.items()
}


def save(name, family, kind, dtype=torch.float32, shard="1GB", **settings):
    if family == "distilbert":
        sizes = dict(dim=32, hidden_dim=48, n_layers=2, n_heads=4)
    else:
        sizes = dict(hidden_size=32, intermediate_size=48, num_hidden_layers=2, num_attention_heads=4)
    if "roberta" in family:
        sizes |= dict(type_vocab_size=1, layer_norm_eps=1e-5)
    config = AutoConfig.for_model(family, vocab_size=len(tokenizers[family]), max_position_embeddings=LENGTHS.get(family, 64) + 2, **sizes, **settings)
    model = kind.from_config(config)
    # The default initialisation has zero biases and near-uniform attention, which would hide mistakes.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.2)
    model.to(dtype).save_pretrained(root / name, max_shard_size=shard)
    tokenizers[family].save_pretrained(root / name)
    return str(root / name)


def save_sentence_model(name, family, modules, prompts=None, **settings):
    encoder = Transformer(save(name, family, AutoModel, **settings), max_seq_length=48)
    default = "query" if prompts else None
    SentenceTransformer(modules=[encoder, *modules], prompts=prompts, default_prompt_name=default).save(
        str(root / name), create_model_card=False
    )


save_sentence_model("bert-cls", "bert", [Pooling(32, "cls"), Dense(32, 24), Normalize()], hidden_act="gelu_new")
save_sentence_model(
    "distilbert-prompted",
    "distilbert",
    [Pooling(32, "mean", include_prompt=False)],
    prompts={"query": "a question: ", "document": "an answer: "},
    activation="relu",
)
save_sentence_model("xlm-roberta-joined", "xlm-roberta", [Pooling(32, ["max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"])])

# A bare checkpoint as older models have it: prefixed weights, no pooling files and no tokenizer.json.
bare = Path(save("roberta-bare", "roberta", AutoModelForMaskedLM, shard="3MB"))
(bare / "tokenizer.json").unlink()
for name in ["vocab.json", "merges.txt"]:
    shutil.copy(hf_hub_download(TOKENIZERS["roberta"], name), bare / name)
save("mpnet-bare", "mpnet", AutoModel)

head = AutoModelForSequenceClassification
save("bert-labels", "bert", head, torch.bfloat16, num_labels=3, problem_type="multi_label_classification")
save("roberta-labels", "roberta", head, id2label={0: "no", 1: "maybe", 2: "yes"})
save("distilbert-reranker", "distilbert", head, num_labels=1)
save("mpnet-reranker", "mpnet", head, num_labels=1)
save("xlm-roberta-reranker", "xlm-roberta", head, torch.float16, num_labels=1)
