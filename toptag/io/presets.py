"""The column mappings of public data sets, which are recognized by their columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from toptag.settings import ColumnSettings


@dataclass(frozen=True)
class Preset:
    """The values that `auto` has in the `columns` settings of one layout.

    Attributes:
        name: The name that `inspect` prints.
        signature: The columns that identify the layout. Its other columns are optional.
        columns: The mapping.
        label_names: The replacements of the file's own labels.
        pid_flags: Instead of `columns.pid`, the PDG id that each boolean column stands for.
        top_momentum: The columns with px and py of the generated top.
    """

    name: str
    signature: tuple[str, ...]
    columns: ColumnSettings
    label_names: Mapping[str, str] = field(default_factory=dict)
    pid_flags: Mapping[str, int] = field(default_factory=dict)
    top_momentum: tuple[str, ...] = ()


_JETCLASS_COLUMNS = ColumnSettings(
    px="part_px",
    py="part_py",
    pz="part_pz",
    energy="part_energy",
    label="label_*",
    charge="part_charge",
    d0="part_d0val",
    d0_error="part_d0err",
    dz="part_dzval",
    dz_error="part_dzerr",
)
_JETCLASS_PID_FLAGS = {
    "part_isElectron": 11,
    "part_isMuon": 13,
    "part_isPhoton": 22,
    "part_isNeutralHadron": 130,
    "part_isChargedHadron": 211,
}
_BINARY_LABELS = {"1": "top", "0": "qcd"}

PRESETS = [
    Preset(
        "JetClass-II",
        ("part_px", "part_py", "part_pz", "jet_label"),
        _JETCLASS_COLUMNS.model_copy(update={"label": "jet_label"}),
        pid_flags=_JETCLASS_PID_FLAGS,
    ),
    Preset(
        "JetClass",
        ("part_px", "part_py", "part_pz"),
        _JETCLASS_COLUMNS,
        label_names={"Tbqq": "top", "QCD": "qcd"},
        pid_flags=_JETCLASS_PID_FLAGS,
    ),
    Preset(
        "CMS PFNano",
        ("PFCands_pt", "FatJetPFCands_jetIdx", "FatJetPFCands_pFCandsIdx"),
        ColumnSettings(
            pt="PFCands_pt",
            eta="PFCands_eta",
            phi="PFCands_phi",
            constituent_weight="PFCands_puppiWeight",
            constituent_jet="FatJetPFCands_jetIdx",
            constituent_index="FatJetPFCands_pFCandsIdx",
            pid="PFCands_pdgId",
            charge="PFCands_charge",
            d0="PFCands_d0",
            d0_error="PFCands_d0Err",
            dz="PFCands_dz",
            dz_error="PFCands_dzErr",
            length_unit="cm",
            extra=("FatJet_pt", "FatJet_eta", "FatJet_msoftdrop", "PV_npvs"),
        ),
    ),
    Preset(
        "ATLAS top tagging open data",
        ("fjet_clus_pt", "fjet_clus_eta", "fjet_clus_phi"),
        ColumnSettings(
            pt="fjet_clus_pt",
            eta="fjet_clus_eta",
            phi="fjet_clus_phi",
            energy="fjet_clus_E",
            unit="MeV",
            weight="training_weights",  # `weights` in the release of 2022
            event="EventInfo_mcEventNumber",
        ),
        label_names=_BINARY_LABELS,
    ),
    Preset(
        "Top Quark Tagging Reference",
        ("PX", "PY", "PZ", "PX_0"),
        ColumnSettings(px="PX", py="PY", pz="PZ", energy="E", label="is_signal_new", extra=()),
        label_names=_BINARY_LABELS,
        top_momentum=("truthPX", "truthPY"),
    ),
]
NO_PRESET = Preset("", (), ColumnSettings())


def find_preset(column_names: Collection[str]) -> Preset:
    """Return the first preset whose signature is among `column_names`."""
    return next((p for p in PRESETS if set(p.signature) <= set(column_names)), NO_PRESET)
