# Minimum-bias collisions overlaid on each event, with no subtraction.
module PileUpMerger PileUp {
  set InputArray Delphes/stableParticles
  set PileUpFile minimum_bias.pileup
  set ZVertexSpread 0.25
  set TVertexSpread 8e-10
  # A Gaussian luminous region, 53 mm and 160 ps wide.
  set VertexDistributionFormula {exp(-0.5 * ((z / 0.053)^2 + (t / 1.6e-10)^2))}
}
set ParticlePropagator::InputArray PileUp/stableParticles
set ExecutionPath "PileUp $ExecutionPath"
