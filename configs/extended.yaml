# A tagger that also uses subjets, particle flow and displaced tracks (docs/methods/extended-tagger.md):
#   toptag generate configs/generate/top.yaml --set particle_flow=true --out samples/top_tracks
#   toptag features samples/top_tracks --label top --out features/top
#   ... and the same for gluon ...
#   toptag train features/top features/gluon --config configs/extended.yaml --out run
features: extended
background: gluon
tracker: displacement   # refuses samples without smeared tracks; auto uses what all samples have
