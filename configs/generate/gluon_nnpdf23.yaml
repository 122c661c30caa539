# Gluon + Z with NNPDF2.3 LO, in the hard process and in the shower.
process: gluon
pdf: nnpdf23
events: 4000
seed: 10
