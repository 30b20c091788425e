# python benchmarks/uplift.py recipes/uplift/mnli.yaml --pairs 2000 --train SRC --test SRC -o DIR
extends: snli.yaml
model: caae-open
