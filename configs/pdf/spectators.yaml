# Momentum restored through Σ when the gluon moves and Σ does not. Compare with scan-evolution.yaml,
# which restores it through the gluon; both reports also draw the direct part.
pdf: NNPDF40_nnlo_as_01180
theory: 708
dataset_inputs: scan.yaml
basis: evolution
sum_rules: spectators
