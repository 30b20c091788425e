# An augment recipe for MultiNLI, cut down to take under half an hour of one CPU core for 2,000 pairs.
# python benchmarks/uplift.py recipes/uplift/mnli.yaml --pairs 2000 --steps 200 --train SRC --test SRC -o DIR
model: caae-open
judge: minilm
min_prob: 0.9
max_attempts: 3
shard_size: 500
fast: true
