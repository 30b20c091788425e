# An augment recipe: gives each SNLI training pair a premise for the two labels that its hypothesis lacks.
# python benchmarks/uplift.py recipes/uplift/snli.yaml --pairs 4000 --train SRC --test SRC... -o DIR
model: caae-snli
judge: deberta-anli
keep: 1
max_attempts: 8
min_prob: 0.8
seed: 0
