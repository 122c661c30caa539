"""Event generation: MadGraph, Pythia 8 or Herwig 7, and Delphes, in resumable shards."""
