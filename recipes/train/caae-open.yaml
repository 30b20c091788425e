# The first stage of the bundled any-domain model: a CAAE on a frozen flan-t5-base, taught by judged close pairs.
epochs: 1
int8: true
batch_size: 16
validations: 5
dev_pairs: 64
model:
  backbone: google/flan-t5-base
  backbone_revision: 7bcac572ce56db69c1ea7c8af255c5d7c9672fc2
  width: 128
  layers: 1
  traits: true
  adapter_rank: 32
  max_tokens: 192
decoding: {temperature: 0.6, guidance: 3.0, style: close}
pairs:
  min_words: 6
  max_words: 32
  whole_sentences: true
  min_shared_content: 0.5
  max_changed: 0.6
  both_ways: true
  judge: minilm
  min_prob: 0.85
  per_label: {close: 5000, rich: 600}
  max_negating: 0.2
  max_quoting: 0.04
  max_near_copies: 0.06
losses:
  classifier: 0.05
  adversarial: 0.02
  reconstruction: 0.14
  discriminator_chance: 0.1
  autoencoder_share: 0.125
  auxiliary_share: 0.875
optimizer: {learning_rate: 0.001, betas: [0.9, 0.98], warmup: 0.02, cooldown: 0.8}
