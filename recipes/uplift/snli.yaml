# An augment recipe: gives each SNLI training pair a premise for the two labels that its hypothesis lacks.
# python benchmarks/uplift.py recipes/uplift/snli.yaml --pairs 4000 --train SRC --test SRC... -o DIR
model: caae-snli
guidance: 0  # it earns labels with stock words, such as "cat" for a contradiction, which a student would learn
judge: deberta-anli  # the generator was self-trained with minilm, and has learnt some of its blind spots
fast: true
min_prob: 0.8
# Drafts are cheap, and a premise that gives its label away is replaced by what its whole shard shows.
max_attempts: 64
shard_size: 4000
