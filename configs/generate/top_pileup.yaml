# t W under 50 pile-up collisions on average, with no subtraction.
process: top
pileup: 50
events: 2500
seed: 7
