# The second stage of the bundled caption model: self-training of the first (caae-snli), given as --init.
extends: self-train
init: null
name: caae-snli
licence: CC BY-SA 4.0, as SNLI
epochs: 2
batch_size: 32
validations: 2
self_training:
  sentences: 6000
  decoding: {temperature: 0.8, guidance: 6.0, min_p: 0.04, whole_words: true, copy_penalty: 2.0, repeat_penalty: 3.0}
decoding: {temperature: 0.6, guidance: 3.0, whole_words: true, copy_penalty: 2.0, repeat_penalty: 3.0}
pairs: {min_words: 4, max_words: 24, min_shared_content: 0.33, min_length_ratio: 0.8}
optimizer: {learning_rate: 0.0007}
