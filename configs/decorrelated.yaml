# A tagger with a working point that does not sculpt the jet mass:
#   toptag train features/top features/gluon --config configs/decorrelated.yaml --out run
#   toptag explain run
#   toptag export run --out tagger.onnx
features: reduced
background: gluon
decorrelate: 0.1   # the background efficiency, at every mass
