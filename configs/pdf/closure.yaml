# Pseudo-data from the PDF itself, with a tension put into one data set: the report must find
# that one and no other. With `--set closure=true` none is put in, and none may be found.
pdf: NNPDF40_nnlo_as_01180
theory: 708
dataset_inputs: scan.yaml
x: [1e-3, 0.005, 0.02, 0.08, 0.3]
members: replicas
closure:
  tension: {dataset: ATLAS_Z0_7TEV_46FB_CC-Y, player: s, x: 0.02, size: 5}
