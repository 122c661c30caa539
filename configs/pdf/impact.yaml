# What the precise ATLAS W and Z data of 2011, which CT18 was fitted without, add to the others.
#   pdfshap impact configs/pdf/impact.yaml --out runs/impact
pdf: CT18NNLO
theory: 708
dataset_inputs: scan.yaml
candidates: [ATLAS_*_7TEV_46FB_*]
projected: false   # true keeps their errors, and takes the values from the PDF
tolerance: 1       # for the forecast: one sigma of the set is Δχ² = T²
observables:       # predictions to forecast, besides the PDFs themselves
  - {dataset: ATLAS_Z0_13TEV_TOT, variant: legacy, cfac: [NRM]}
