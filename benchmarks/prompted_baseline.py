"""What a user gets without nligen: flan-t5-base, asked in plain words for a premise of each label.

python benchmarks/prompted_baseline.py hypotheses.txt > prompted.jsonl
"""

import argparse
import json
from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

MODEL = "google/flan-t5-base"
PROMPTS = {
    "entailment": "Write a premise that entails this hypothesis: {}",
    "neutral": "Write a premise that is related to this hypothesis but neither entails nor contradicts it: {}",
    "contradiction": "Write a premise that contradicts this hypothesis: {}",
}
BATCH = 48


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("hypotheses", type=Path, help="a text file with one on each line")
    hypotheses = sorted(parser.parse_args().hypotheses.read_text(encoding="utf-8").splitlines(), key=len)
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForSeq2SeqLM.from_pretrained(MODEL)
    asked = [(hypothesis, label) for hypothesis in hypotheses for label in PROMPTS]
    torch.manual_seed(0)
    for start in range(0, len(asked), BATCH):
        batch = asked[start : start + BATCH]
        inputs = tokenizer([PROMPTS[label].format(text) for text, label in batch], padding=True, return_tensors="pt")
        written = model.generate(**inputs, do_sample=True, temperature=0.7, max_new_tokens=64)
        premises = tokenizer.batch_decode(written, skip_special_tokens=True)
        for (hypothesis, label), premise in zip(batch, premises, strict=True):
            print(json.dumps({"premise": premise, "hypothesis": hypothesis, "label": label}))


if __name__ == "__main__":
    main()
