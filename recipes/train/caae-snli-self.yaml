# The third stage of the bundled caption model: self-training of the second (caae-snli-contrast), given as --init.
extends: self-train
init: null
name: caae-snli
licence: CC BY-SA 4.0, as SNLI
epochs: 1
batch_size: 64
validations: 1
dev_pairs: 300
self_training:
  sentences: 18000
  decoding: {temperature: 0.7, guidance: 5.0, min_shared_content: 0.33, redraws: 0}
pairs: {min_words: 3, max_words: 22, min_shared_content: 0.33, min_length_ratio: 0.6, min_prob: 0.9}
losses: {contrast: 1.0, autoencoder_share: 0.0625, auxiliary_share: 0.9375}
optimizer: {learning_rate: 0.001}
