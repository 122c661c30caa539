#!/bin/sh
# Creates the files in this directory with hepshap 0.2.0, from the features in the parent directory.
toptag train ../top ../gluon --features mass,tau32_b1,D3c --match none --trials 3 --seed 2 --out run
