# Gluon + Z at 27 TeV.
process: gluon
energy: 27000
events: 4500
seed: 9
