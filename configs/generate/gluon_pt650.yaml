# Gluons that migrate down into the lower bin, 500 to 600 GeV.
process: gluon
parton_pt: 650
events: 1500
seed: 16
