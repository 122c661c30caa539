# Profiles by experiment and by process, HERA against fixed targets, and jets and top pairs.
pdf: NNPDF40_nnlo_as_01180
theory: 708
dataset_inputs: scan.yaml
profiles: [experiment, process]
groups:
  HERA: HERA_*
  fixed target: [NMC_*, SLAC_*, BCDMS_*, CHORUS_*, NUTEV_*, DYE*]
  jets: "*JET_*"
  top pairs: "*_TTBAR_*"
