# Table 1 of Shen et al. 2018, MOSM (N=1, -classifier).
extends: paper-mosm-n1
losses: {classifier: 0}
