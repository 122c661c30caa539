# Four folds whose profiles are closest to the full set's, set against those of NNPDF's run card.
#   pdfshap folds configs/pdf/folds.yaml --out runs/folds
pdf: NNPDF40_nnlo_as_01180
theory: 708
dataset_inputs: scan.yaml
kfold: kfold.yaml
folds:
  count: 4
  imbalance: 0.25   # each fold's points are within 25% of their mean
  datasets: "*"     # or `kfold`, to share out only the data sets of the given folds
