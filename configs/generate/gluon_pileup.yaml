# Gluon + Z under 50 pile-up collisions on average, with no subtraction.
process: gluon
pileup: 50
events: 2000
seed: 11
