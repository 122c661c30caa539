# Signal: t W, with the top decaying to quarks and the other W to a muon and a neutrino.
process: top
events: 135000
seed: 1
