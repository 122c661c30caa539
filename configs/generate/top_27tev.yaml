# t W at 27 TeV.
process: top
energy: 27000
events: 5000
seed: 5
