# Background: a u or d (anti)quark against a Z that decays to neutrinos.
process: quark
events: 17500
seed: 3
