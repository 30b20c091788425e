# The last stage of the bundled caption model: self-training of the fifth (caae-snli-refresh), given as --init.
extends: caae-snli-self
seed: 3
self_training:
  sentences: 23000
  drop_slips: true
  decoding:
    temperature: 0.95
    guidance: 4.0
    entailment_guidance_share: 1.0
    max_words: 15
    stratified: false
    top_k: 20
    min_end_p: 0.4
decoding:
  temperature: 1.0
  guidance: 7.0
  entailment_guidance_share: 0.2
  min_shared_content: 0.33
  max_words: 16
  stratified: true
  top_k: 40
  min_p: 0.06
  min_end_p: 0.3
  echo_penalty: 3.0
  copy_penalty: 3.0
pairs: {whole_sentences: true, min_length_ratio: 0.8, min_shared_content: 0.34, min_prob: 0.95}
optimizer: {learning_rate: 0.0007}
