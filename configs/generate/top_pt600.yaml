# Tops that migrate down into the lower bin, 500 to 600 GeV.
process: top
parton_pt: 600
events: 1500
seed: 14
