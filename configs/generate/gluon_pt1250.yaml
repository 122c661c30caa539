# Gluons that migrate down into the higher bin, 1000 to 1100 GeV.
process: gluon
parton_pt: 1250
events: 1500
seed: 21
