# Table 1 of Shen et al. 2018, Baseline (MOSM): an encoder-decoder with no noise (equations 31-35).
extends: paper-mosm-n1
model: {prior: baseline}
losses: {reconstruction: 0, classifier: 0, adversarial: 0}
