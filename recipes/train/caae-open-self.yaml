# The second stage of the bundled any-domain model: self-training of the first (caae-open), given as --init.
extends: self-train
init: null
name: caae-open
licence: CC BY-SA 4.0 for the trained weights; the backbone is Apache-2.0
validations: 1
dev_pairs: 32
self_training:
  sentences: 864
  decoding: {temperature: 0.6, guidance: 4.0, guidance_memory: 0.0, rule_out: 0.0, min_p: 0.05, copy_penalty: 4.0, redraws: 0}
decoding:
  temperature: 0.45
  guidance: 6.0
  guidance_memory: 1.0
  rule_out: 0.25
  min_p: 0.04
  whole_words: true
  copy_penalty: 6.0
  repeat_penalty: 2.0
  min_length_ratio: 0.75
  min_shared_content: 0.6
  short_rich_penalty: 12.0
  min_confidence: 0.85
  redraws: 2
pairs:
  min_words: 9
  max_words: 26
  whole_sentences: true
  judge: deberta-anli
