# nligen augment recipes/examples/hypotheses.txt -o demo --recipe demo
# The keys are augment's flags, with underscores. A flag on the command line wins over its key.
label: [entailment, neutral, contradiction]
keep: 1
max_attempts: 8
min_prob: 0.8
seed: 0
