# The fifth stage of the bundled caption model: the fourth (caae-snli-hot), given as --init, on people's pairs alone.
# It unlearns fillers that self-training breeds, such as "in a blue shirt".
extends: caae-snli-contrast
seed: 2
dev_pairs: 200
pairs: {both_ways: false, min_length_ratio: 0.95, per_label: {close: 3500, rich: 3500}}
optimizer: {learning_rate: 0.0003}
