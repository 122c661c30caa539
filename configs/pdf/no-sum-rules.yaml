# The x scan with nothing rescaled after the bump.
pdf: NNPDF40_nnlo_as_01180
theory: 708
dataset_inputs: scan.yaml
sum_rules: none
