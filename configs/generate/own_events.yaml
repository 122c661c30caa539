# Your own events: an LHE file is showered first, a HepMC file goes straight to the detector.
# The path is relative to this file; or give one with --set file=PATH.
file: unweighted_events.lhe.gz
seed: 100
