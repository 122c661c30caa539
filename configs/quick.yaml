# A small version of paper.yaml on the bundled jets:  toptag study configs/quick.yaml --out quick
samples:
  - files: ../toptag/data/jets.parquet   # its jets carry their labels

training: {features: reduced, background: gluon, match: 1.0, trials: 4}

grid:
  sets: [tau, D, M]
  groomings: [pruned, unpruned, both]
  matches: [1.0, none]
  backgrounds: [gluon, quark]
  trials: 2

shown: [mass, tau32_b1, D3c]

# The bundled Delphes files are simulated like the jets above, so this shows the method only.
variations:
  Delphes files:
    samples:
      - {label: top, files: ../toptag/data/top.root}
      - {label: gluon, files: ../toptag/data/gluon.root}
