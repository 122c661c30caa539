# t W, showered and hadronized by Herwig 7.
process: top
shower: herwig
events: 4500
seed: 4
