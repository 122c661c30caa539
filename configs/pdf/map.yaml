# Every replica at all 50 values of x: blind spots, and the tensions that exceed the total error.
pdf: NNPDF40_nnlo_as_01180
theory: 708
dataset_inputs: scan.yaml
members: replicas
