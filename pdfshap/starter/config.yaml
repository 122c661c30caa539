# The starter set: for trying pdfshap, not for publishing.
# Its tables treat quarks and nucleons as massless, so the cuts are tighter than NNPDF's.
pdf: ./pdfshap_starter
theory: ./theory
dataset_inputs:
  - {dataset: NMC_NC_NOTFIXED_EM-F2, variant: legacy_dw, cuts: &massless {Q2: {min: 10}, W2: {min: 15}}}
  - {dataset: NMC_NC_NOTFIXED_P_EM-SIGMARED, variant: legacy, cuts: *massless}
  - {dataset: BCDMS_NC_NOTFIXED_P_EM-F2, variant: legacy_dw, cuts: *massless}
  - {dataset: BCDMS_NC_NOTFIXED_D_EM-F2, variant: legacy_dw, cuts: *massless}
  - {dataset: CHORUS_CC_NOTFIXED_PB_NU-SIGMARED, variant: legacy_dw, cuts: *massless}
  - {dataset: CHORUS_CC_NOTFIXED_PB_NB-SIGMARED, variant: legacy_dw, cuts: *massless}
  - {dataset: HERA_NC_225GEV_EP-SIGMARED, variant: legacy, cuts: *massless}
  - {dataset: HERA_NC_251GEV_EP-SIGMARED, variant: legacy, cuts: *massless}
  - {dataset: HERA_NC_300GEV_EP-SIGMARED, variant: legacy, cuts: *massless}
  - {dataset: HERA_NC_318GEV_EP-SIGMARED, variant: legacy, cuts: *massless}
  - {dataset: HERA_NC_318GEV_EM-SIGMARED, variant: legacy, cuts: *massless}
  - {dataset: HERA_CC_318GEV_EP-SIGMARED, variant: legacy, cuts: *massless}
  - {dataset: HERA_CC_318GEV_EM-SIGMARED, variant: legacy, cuts: *massless}
