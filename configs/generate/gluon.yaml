# Background: a gluon against a Z that decays to neutrinos.
process: gluon
events: 115000
seed: 2
