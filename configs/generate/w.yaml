# Signal: a W that decays to quarks, against a Z that decays to neutrinos.
process: W
events: 115000
seed: 31
