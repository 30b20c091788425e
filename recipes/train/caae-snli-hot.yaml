# The fourth stage of the bundled caption model: more self-training of the third (caae-snli-self), given as --init.
# Self-training narrows a model, so these drafts are hotter and longer, and people's pairs are given beside them.
extends: caae-snli-self
seed: 1
self_training:
  sentences: 26000
  drop_slips: true
  decoding: {temperature: 0.95, guidance: 4.0, min_length_ratio: 0.95, max_words: 22, copy_penalty: 1.0}
pairs: {whole_sentences: true, min_length_ratio: 0.9, min_prob: 0.95}
