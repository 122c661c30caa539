# Signal: a Higgs boson that decays to b quarks, against a Z that decays to neutrinos.
process: H
events: 135000
seed: 33
