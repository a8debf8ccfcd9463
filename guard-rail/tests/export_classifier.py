"""Exports a public sentiment model to ONNX, with the scores that torch gives some texts.

It needs torch, transformers and onnx. Its one argument is the folder to fill.
"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS = [
    "I love it.",
    "What a dull, broken mess!",
    "Café 咖啡, so-so.",
    "It runs. " * 150,
]

folder = Path(sys.argv[1])
tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForSequenceClassification.from_pretrained(
    NAME, attn_implementation="eager"
)
tokenizer.save_pretrained(folder)
model.config.save_pretrained(folder)

inputs = ["input_ids", "attention_mask"]
sample = tokenizer(TEXTS[0], return_tensors="pt")
torch.onnx.export(
    model.eval(),
    tuple(sample[name] for name in inputs),
    folder / "model.onnx",
    input_names=inputs,
    output_names=["logits"],
    dynamic_axes={name: {0: "batch", 1: "tokens"} for name in inputs},
    dynamo=False,
)
scores = [
    model(**tokenizer(text, return_tensors="pt")).logits.softmax(1)[0, 0]
    for text in TEXTS
]
(folder / "expected.json").write_text(
    json.dumps([[t, s.item()] for t, s in zip(TEXTS, scores)])
)
