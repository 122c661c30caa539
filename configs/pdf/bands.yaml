# Every replica at six values of x: the band of φ, and its total error.
pdf: NNPDF40_nnlo_as_01180
theory: 708
dataset_inputs: scan.yaml
x: [1e-4, 1e-3, 0.01, 0.1, 0.5, 0.8]
width: [0.2, 0.3, 0.3, 0.3, 0.2, 0.2]
members: replicas
