# The x scan with the evolution basis as players.
pdf: NNPDF40_nnlo_as_01180
theory: 708
dataset_inputs: scan.yaml
basis: evolution
