# Delphes reorders the particles of a HepMC3 file, so their links survive only in the whole record.
set TreeWriter::Branch {Delphes/allParticles Particle GenParticle Calorimeter/towers Tower Tower}
