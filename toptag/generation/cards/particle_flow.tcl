# Impact parameters and track angles, smeared with Delphes' tables for the ATLAS inner detector.
# TrackSmearing rebuilds a track from its true momentum, so it has to precede MomentumSmearing.
foreach {kind tracks} {ChargedHadron chargedHadrons Electron electrons Muon muons} {
  module TrackSmearing ${kind}TrackSmearing {
    set Bz $::ParticlePropagator::Bz
    source trackResolutionATLAS.tcl
  }
  set ${kind}TrackSmearing::InputArray ${kind}TrackingEfficiency/$tracks
  set ${kind}TrackSmearing::OutputArray $tracks
  set ${kind}MomentumSmearing::InputArray ${kind}TrackSmearing/$tracks
}
set pathWithoutSmearing $ExecutionPath
set ExecutionPath {}
foreach step $pathWithoutSmearing {
  if {$step == "ChargedHadronMomentumSmearing"} {
    add ExecutionPath ChargedHadronTrackSmearing ElectronTrackSmearing MuonTrackSmearing
  }
  add ExecutionPath $step
}

# The particle-flow objects, under Delphes' usual branch names.
add TreeWriter::Branch HCal/eflowTracks EFlowTrack Track
add TreeWriter::Branch ECal/eflowPhotons EFlowPhoton Tower
add TreeWriter::Branch HCal/eflowNeutralHadrons EFlowNeutralHadron Tower
