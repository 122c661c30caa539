# The predictions and χ² of every member, for each data set.
#   pdfshap predictions configs/pdf/predictions.yaml --out runs/predictions
pdf: CT18NNLO
theory: 708
dataset_inputs: scan.yaml
members: replicas   # of a Hessian set: member 0 and all error members
