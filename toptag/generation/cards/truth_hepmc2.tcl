# Herwig gives a decay quark its final momentum only in the quark's next copy, so keep all quarks.
set TruthByKind::InputArray Delphes/allParticles
