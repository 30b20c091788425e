# Adapt a model to plain sentences:  nligen train self-train --train sentences.txt -o my-model
# The model writes premises for them, a judge labels those, and the model learns from the ones it is sure of.
extends: fine-tune
init: caae-open
epochs: 1
self_training: {sentences: 1000}
pairs:
  judge: minilm
  min_prob: 0.9
  relabel: true  # a miss is a good example of the label that it hit
  min_shared_content: 0.5
  min_length_ratio: 0.6
  max_negating: 0.3
  max_quoting: 0.04
  max_near_copies: 0.12
losses: {contrast: 0.3}  # learns from the misses what guidance should have avoided
