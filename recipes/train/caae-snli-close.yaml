# The second stage of the bundled caption model: the first (caae-snli), given as --init, on SNLI's closest pairs.
# People wrote contradictions by editing the premise, so those pairs, both ways round, show what makes the label.
extends: fine-tune
name: caae-snli
licence: CC BY-SA 4.0, as SNLI
epochs: 2
batch_size: 64
validations: 2
dev_pairs: 400
decoding: {temperature: 0.5, guidance: 6.0, whole_words: true, copy_penalty: 2.0, repeat_penalty: 3.0}
pairs:
  max_words: 20
  min_shared_content: 0.5
  min_length_ratio: 0.75
  max_changed: 0.6
  both_ways: true
  per_label: {close: 9000, rich: 2500}
  max_negating: 0.25
  max_quoting: 0.1
  max_near_copies: 0.1
optimizer: {learning_rate: 0.002}
