# Three global fits on the same data: replicas, and two Hessian sets at 68% and 90% confidence.
pdf: [NNPDF40_nnlo_as_01180, MSHT20nnlo_as118, CT18NNLO]
theory: 708
dataset_inputs: scan.yaml
x: [1e-4, 1e-3, 0.01, 0.1, 0.5, 0.8]
width: [0.2, 0.3, 0.3, 0.3, 0.2, 0.2]
members: replicas
