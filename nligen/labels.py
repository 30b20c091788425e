"""The three labels. A label says what the premise does to the hypothesis."""

ENTAILMENT = "entailment"
NEUTRAL = "neutral"
CONTRADICTION = "contradiction"

# The order of class indices and of probability triples everywhere in nligen.
LABELS = (ENTAILMENT, NEUTRAL, CONTRADICTION)

# What two-way corpora call neutral and contradiction together. It is never read as either of them.
NOT_ENTAILMENT = "not_entailment"
