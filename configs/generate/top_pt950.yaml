# t W for the higher bin, 1000 to 1100 GeV.
process: top
parton_pt: 950
events: 5000
seed: 12
