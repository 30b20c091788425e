# Table 1 of Shen et al. 2018, Mean (N=10).
extends: paper-mosm-n10
model: {compression: mean}
