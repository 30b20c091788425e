# Table 1 of Shen et al. 2018, MOSM (N=10).
extends: paper-mosm-n1
losses: {auxiliary_samples: 10}
