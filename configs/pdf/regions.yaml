# 8 flavors at 4 values of x as the 32 players of one game, which is sampled.
#   pdfshap regions configs/pdf/regions.yaml --out runs/regions
# It is exact with `sum_rules: none` and `clip: false`, on data without ratios.
pdf: NNPDF40_nnlo_as_01180
theory: 708
dataset_inputs: scan.yaml
x: [1e-3, 0.01, 0.1, 0.5]
budget: 4000
