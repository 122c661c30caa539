# Every study of arXiv:2212.11606:  toptag study configs/paper.yaml --out paper
#
# Each sample is simulated into its directory `files` unless it exists, which needs the
# generators (docs/how-to/generate-events.md). For your own events, name them in `files` (files,
# directories or globs) and delete `generate`.
samples:
  - {label: top, files: ../samples/top, generate: generate/top.yaml}
  - {label: gluon, files: ../samples/gluon, generate: generate/gluon.yaml}
  - {label: quark, files: ../samples/quark, generate: generate/quark.yaml}

# One study alone: --set studies=grid
studies: [truth, distributions, grid, reduction, shap, ellipse, robustness, systematics]

# The tagger that is explained, shifted and tested on other samples.
training: {features: reduced, background: gluon, match: 1.0, trials: 30}

grid:
  sets: [tau, C, D, U, M, N]
  groomings: [pruned, unpruned, both]
  matches: [0.6, 0.8, 1.0, none]
  backgrounds: [gluon, quark]
  trials: 10

variations:
  Herwig 7:
    samples:
      - {label: top, files: ../samples/top_herwig, generate: generate/top_herwig.yaml}
      - {label: gluon, files: ../samples/gluon_herwig, generate: generate/gluon_herwig.yaml}
  27 TeV:
    samples:
      - {label: top, files: ../samples/top_27tev, generate: generate/top_27tev.yaml}
      - {label: gluon, files: ../samples/gluon_27tev, generate: generate/gluon_27tev.yaml}
  NNPDF2.3:
    samples:
      - {label: top, files: ../samples/top_nnpdf23, generate: generate/top_nnpdf23.yaml}
      - {label: gluon, files: ../samples/gluon_nnpdf23, generate: generate/gluon_nnpdf23.yaml}
  pile-up:
    samples:
      - {label: top, files: ../samples/top_pileup, generate: generate/top_pileup.yaml}
      - {label: gluon, files: ../samples/gluon_pileup, generate: generate/gluon_pileup.yaml}
  1 TeV:
    jets: {pt_min: 1000, pt_max: 1100}
    samples:
      - {label: top, files: ../samples/top_pt950, generate: generate/top_pt950.yaml}
      - {label: gluon, files: ../samples/gluon_pt950, generate: generate/gluon_pt950.yaml}

  # Jets that migrate down into the bin from a higher parton pT.
  top > 600 GeV:
    samples:
      - {label: top, files: ../samples/top_pt600, generate: generate/top_pt600.yaml}
  gluon > 550 GeV:
    samples:
      - {label: gluon, files: ../samples/gluon_pt550, generate: generate/gluon_pt550.yaml}
  gluon > 650 GeV:
    samples:
      - {label: gluon, files: ../samples/gluon_pt650, generate: generate/gluon_pt650.yaml}
  gluon > 750 GeV:
    samples:
      - {label: gluon, files: ../samples/gluon_pt750, generate: generate/gluon_pt750.yaml}
  gluon > 850 GeV:
    samples:
      - {label: gluon, files: ../samples/gluon_pt850, generate: generate/gluon_pt850.yaml}
  gluon > 950 GeV:
    samples:
      - {label: gluon, files: ../samples/gluon_pt950, generate: generate/gluon_pt950.yaml}
  gluon > 1050 GeV:
    trained_on: 1 TeV
    samples:
      - {label: gluon, files: ../samples/gluon_pt1050, generate: generate/gluon_pt1050.yaml}
  gluon > 1150 GeV:
    trained_on: 1 TeV
    samples:
      - {label: gluon, files: ../samples/gluon_pt1150, generate: generate/gluon_pt1150.yaml}
  gluon > 1250 GeV:
    trained_on: 1 TeV
    samples:
      - {label: gluon, files: ../samples/gluon_pt1250, generate: generate/gluon_pt1250.yaml}
  gluon > 1350 GeV:
    trained_on: 1 TeV
    samples:
      - {label: gluon, files: ../samples/gluon_pt1350, generate: generate/gluon_pt1350.yaml}
  gluon > 1450 GeV:
    trained_on: 1 TeV
    samples:
      - {label: gluon, files: ../samples/gluon_pt1450, generate: generate/gluon_pt1450.yaml}
