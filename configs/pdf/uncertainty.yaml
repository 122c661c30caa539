# Which flavors and regions of x the PDF uncertainty of top pairs, W and Z production comes from.
#   pdfshap uncertainty configs/pdf/uncertainty.yaml --out runs/uncertainty
pdf: NNPDF40_nnlo_as_01180
theory: 708
observables:
  - {dataset: ATLAS_TTBAR_13TEV_TOT_X-SEC, variant: legacy}
  - {dataset: ATLAS_WPWM_13TEV_TOT, variant: legacy, cfac: [NRM]}
  - {dataset: ATLAS_Z0_13TEV_TOT, variant: legacy, cfac: [NRM]}
  # Your own: {name: Z, grid: Z.pineappl.lz4}, or the same with fk_table.
x_edges: [1e-3, 0.01, 0.1, 0.3]
