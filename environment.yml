# The programs that `toptag generate` drives; hepshap itself installs with pip.
# Herwig 7 needs an environment of its own: see docs/how-to/generate-events.md.
name: hepshap-generators
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - mg5amcnlo=3.5.7
  - pythia8=8.312
  - delphes=3.5.1
