# CT18's wide bands can take the denominator of a ratio through zero. By default such ratios are
# linearized. This drops them instead, as the method's authors do; `drop_above: null` keeps them.
pdf: CT18NNLO
theory: 708
dataset_inputs: scan.yaml
x: {min: 1e-3, max: 0.1, count: 13}
poles: drop
drop_above: 1e5
