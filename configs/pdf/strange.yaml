# Which data constrain the strange quark near x = 0.02? The sections on data sets, pairs and
# pulls of this report answer that, with the replica band.
pdf: NNPDF40_nnlo_as_01180
theory: 708
dataset_inputs: scan.yaml
x: [0.005, 0.01, 0.02, 0.04, 0.08]
members: replicas
