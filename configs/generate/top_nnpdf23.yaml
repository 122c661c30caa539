# t W with NNPDF2.3 LO, in the hard process and in the shower.
process: top
pdf: nnpdf23
events: 4500
seed: 6
