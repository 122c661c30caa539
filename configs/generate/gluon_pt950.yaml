# Gluon + Z for the higher bin, 1000 to 1100 GeV; also migrates down into the lower one.
process: gluon
parton_pt: 950
events: 5000
seed: 13
