# Adapt a model to plain sentences:  nligen train self-train --train sentences.txt -o my-model
# The model writes premises for them, a judge keeps the right ones, and the model learns from those.
extends: fine-tune
init: caae-open
epochs: 1
self_training: {sentences: 1000}
pairs:
  judge: minilm
  min_prob: 0.9
  max_negating: 0.25
  max_quoting: 0.04
  max_near_copies: 0.1
