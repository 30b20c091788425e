# Table 1 of Shen et al. 2018, Baseline (mean).
extends: paper-baseline-mosm
model: {compression: mean}
