# Gluon + Z, showered and hadronized by Herwig 7.
process: gluon
shower: herwig
events: 4000
seed: 8
