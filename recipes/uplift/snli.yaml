# An augment recipe: gives each SNLI training pair a premise for the two labels that its hypothesis lacks.
# python benchmarks/uplift.py recipes/uplift/snli.yaml --pairs 4000 --steps 1000 --train SRC --test SRC... -o DIR
model: caae-snli
guidance: 0  # it earns labels with stock words, such as "cat" for a contradiction, which a student would learn
temperature: 0.75
# As real premises are: longer than their hypothesis, and seldom holding all its content words.
style: rich
max_covering: 0.2
allow: [off_topic]
judge: minilm  # trained on SNLI, so it draws the line between neutral and contradiction as SNLI does
fast: true
min_prob: 0.9
# Drafts are cheap, and a premise that gives its label away is replaced by what its whole shard shows.
max_attempts: 40
shard_size: 4000
