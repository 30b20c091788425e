# Adapt a model to your own labelled pairs:  nligen train --init caae-open --train pairs.csv -o my-model
epochs: 2
batch_size: 16
int8: true
validations: 4
dev_pairs: 128
losses:
  classifier: 0.05
  adversarial: 0.02
  reconstruction: 0.14
  discriminator_chance: 0.1
  autoencoder_share: 0.125
  auxiliary_share: 0.875
optimizer: {learning_rate: 0.0004, betas: [0.9, 0.98], warmup: 0.05, cooldown: 0.8}
