# The first stage of the bundled caption model: a small LSTM CAAE whose decoder can copy from the hypothesis.
epochs: 3
batch_size: 96
validations: 6
dev_pairs: 800
model:
  width: 192
  layers: 1
  decoder: copying
  traits: true
  vocabulary_size: 2500
  mosm_matrices: 3
decoding: {temperature: 0.6, guidance: 4.0, max_words: 18, whole_words: true, copy_penalty: 2.0, repeat_penalty: 3.0}
pairs:
  max_words: 24
  min_shared_content: 0.33  # a premise about something else teaches the model to drift
  min_length_ratio: 0.75
  both_ways: true  # so that a contradiction's words are learnt on both sides
  max_quoting: 0.1
losses:
  classifier: 0.3
  adversarial: 0.05
  reconstruction: 0.14
  discriminator_chance: 0.25
  autoencoder_share: 0.125
  auxiliary_share: 0.875
optimizer: {learning_rate: 0.003, betas: [0.9, 0.98], weight_decay: 0.05, warmup: 0.02, cooldown: 0.7}
