# Table 1 of Shen et al. 2018, MOSM (N=1). A recipe's defaults are the settings of its section 4.2.
epochs: 15  # passes of the generative phase: half of the paper's 30 epochs go to the discriminator
