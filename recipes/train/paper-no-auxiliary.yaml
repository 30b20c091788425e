# Table 1 of Shen et al. 2018, MOSM (-auxiliary loss).
extends: paper-mosm-n1
losses: {auxiliary: 0}
