import math

import pytest

CROSS_SECTIONS = "0.3 0.03 1 1\n0.1 0.04 1 2"


def _format_lhe_event(number, weight):
    """u ubar -> g g at right angles to the beam; the azimuth identifies the event."""
    px, py = 550 * math.cos(number), 550 * math.sin(number)
    return f"""\
<event>
4 1 {weight} 550 0.0078 0.1
2 -1 0 0 501 0 0 0 550 550 0 0 9
-2 -1 0 0 0 502 0 0 -550 550 0 0 9
21 1 1 2 501 503 {px} {py} 0 550 0 0 9
21 1 1 2 503 502 {-px} {-py} 0 550 0 0 9
</event>
"""


def _format_hepmc_event(version, number):
    """Two protons that turn into one pion of 100 GeV, at an azimuth of number / 10."""
    momentum = f"{100 * math.cos(number / 10)} {100 * math.sin(number / 10)} 0 100 0.14"
    if version == 3:
        return f"""\
E {number} 1 3
U GEV MM
W {number + 1}
A 0 GenCrossSection {number + 1} 0.5 -1 -1
P 1 0 2212 0 0 7000 7000 0.94 4
P 2 0 2212 0 0 -7000 7000 0.94 4
V -1 0 [1,2]
P 3 -1 211 {momentum} 1
"""
    return f"""\
E {number} 0 -1 -1 -1 0 -1 1 1 2 0 1 {number + 1}
U GEV MM
C {number + 1} 0.5
V -1 0 0 0 0 0 2 1 0
P 1 2212 0 0 7000 7000 0.94 4 0 0 -1 0
P 2 2212 0 0 -7000 7000 0.94 4 0 0 -1 0
P 3 211 {momentum} 1 0 0 0 0
"""


@pytest.fixture
def make_lhe_text():
    """Make the text of an LHE file of 0.4 ± 0.05 pb, with one event for each weight."""

    def make_text(weights, header="", first=0):
        events = "".join(_format_lhe_event(i, weight) for i, weight in enumerate(weights, first))
        return (
            f'<LesHouchesEvents version="3.0">\n<header>\n{header}\n</header>\n'
            f"<init>\n2212 2212 7000 7000 0 0 10042 10042 -4 2\n{CROSS_SECTIONS}\n</init>\n"
            f"{events}</LesHouchesEvents>\n"
        )

    return make_text


@pytest.fixture
def make_hepmc_text():
    """Make the text of a HepMC file. Event n has n + 1 as weight and as cross section."""

    def make_text(version, count):
        kind = "HepMC::Asciiv3" if version == 3 else "HepMC::IO_GenEvent"
        events = "".join(_format_hepmc_event(version, number) for number in range(count))
        return (
            f"HepMC::Version {version}.02.05\n{kind}-START_EVENT_LISTING\n"
            f"{events}{kind}-END_EVENT_LISTING\n"
        )

    return make_text
