# The L2 sensitivity of each data set and process, by flavor and x, beside the Shapley values.
#   pdfshap sensitivity configs/pdf/sensitivity.yaml --out runs/sensitivity
pdf: CT18NNLO
theory: 708
dataset_inputs: scan.yaml
profiles: process
