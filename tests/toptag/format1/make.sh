#!/bin/sh
# Creates the files in this directory with hepshap 0.1.0, beside the bundled top.root and gluon.root.
for label in top gluon; do
    toptag features $label.root --label $label --set features.names=[mass,tau32_b1,D3c] --out $label
done
toptag train top gluon --features mass,tau32_b1,D3c --match none --trials 3 --out run
toptag predict run top.root gluon.root --out scores.parquet
