# The three fits of sets.yaml pooled into one ensemble, as PDF4LHC does.
pdf: [NNPDF40_nnlo_as_01180, MSHT20nnlo_as118, CT18NNLO]
combine: {replicas: 100}   # from each
theory: 708
dataset_inputs: scan.yaml
x: [1e-4, 1e-3, 0.01, 0.1, 0.5, 0.8]
width: [0.2, 0.3, 0.3, 0.3, 0.2, 0.2]
members: replicas
