# Signal: a Z that decays to quarks, against a Z that decays to neutrinos.
process: Z
events: 115000
seed: 32
