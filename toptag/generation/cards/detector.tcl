# Delphes' ATLAS card with the hadronic cells of arXiv:2212.11606, run as far as the calorimeters.
source delphes_card_ATLAS.tcl

set stockPath $ExecutionPath
set ExecutionPath {}
foreach step $stockPath {
  add ExecutionPath $step
  if {$step == "Calorimeter"} break
}

# Each eta edge is followed by the phi edges of the ring of cells just below it.
namespace eval HCal {
  set fine {}
  for {set i -32} {$i <= 32} {incr i} { add fine [expr {$i * $pi / 32}] }
  set coarse {}
  for {set i -9} {$i <= 9} {incr i} { add coarse [expr {$i * $pi / 9}] }

  set EtaPhiBins {}
  for {set i -29} {$i <= 30} {incr i} { add EtaPhiBins [expr {$i / 10.0}] $fine }
  add EtaPhiBins -3.0 $coarse
  for {set i 33} {$i <= 49} {incr i 2} {
    add EtaPhiBins [expr {$i / 10.0}] $coarse [expr {$i / -10.0}] $coarse
  }
}

# Truth: the hard process with its decay quarks, heavy quarks, leptons, and all copies of top,
# W, Z and Higgs bosons. Truth matching follows the links between these.
module StatusPidFilter TruthByOrigin {
  set InputArray Delphes/allParticles
  set PTMin 0
}
module PdgCodeFilter TruthByKind {
  set InputArray TruthByOrigin/filteredParticles
  set Invert true
  add PdgCode 21 23 25
  foreach code {1 2 3 4 5 6 11 12 13 14 15 16 24} { add PdgCode $code -$code }
}
add ExecutionPath TruthByOrigin TruthByKind TreeWriter

set TreeWriter::Branch {}
add TreeWriter::Branch TruthByKind/filteredParticles Particle GenParticle
add TreeWriter::Branch Calorimeter/towers Tower Tower
