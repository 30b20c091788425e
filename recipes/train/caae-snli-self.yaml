# The last stage of the bundled caption model: self-training of the second (caae-snli-close), given as --init.
extends: self-train
init: null
name: caae-snli
licence: CC BY-SA 4.0, as SNLI
epochs: 2
batch_size: 48
validations: 1
self_training:
  sentences: 3600
  decoding: {temperature: 0.7, guidance: 7.0, guidance_memory: 0.0, min_p: 0.05}
decoding: {temperature: 0.5, guidance: 9.0, guidance_memory: 0.3, min_p: 0.04}
pairs: {min_words: 4, max_words: 20, min_shared_content: 0.33, min_length_ratio: 0.8, min_prob: 0.9}
losses: {contrast: 0.5}
optimizer: {learning_rate: 0.0005}
