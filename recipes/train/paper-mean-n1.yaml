# Table 1 of Shen et al. 2018, Mean (N=1).
extends: paper-mosm-n1
model: {compression: mean}
