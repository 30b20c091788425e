# The second stage of the bundled caption model: the first (caae-snli), given as --init, learns to tell the labels apart.
extends: fine-tune
name: caae-snli
licence: CC BY-SA 4.0, as SNLI
epochs: 1
batch_size: 64
validations: 1
dev_pairs: 400
pairs:
  max_words: 18
  min_shared_content: 0.4
  min_length_ratio: 0.75
  both_ways: true
  per_label: {close: 9000, rich: 7000}
  max_negating: 0.25
  max_quoting: 0.1
  max_near_copies: 0.1
losses: {contrast: 0.7, autoencoder_share: 0.0625, auxiliary_share: 0.9375}
optimizer: {learning_rate: 0.001}
