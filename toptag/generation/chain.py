"""The simulation of one shard: hard process, parton shower and detector."""

import copy
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from shapcore.errors import InputError
from shapcore.runtime.files import PARTIAL_PREFIX, translate_write_errors
from toptag.generation import delphes, herwig, madgraph, pythia
from toptag.generation.event_files import HEPMC2, LHE, EventFile
from toptag.generation.programs import create_workspace, read_versions
from toptag.generation.sample import GRIDPACK_FILE, MINIMUM_BIAS_FILE
from toptag.generation.settings import GenerationSettings, Stage


def list_programs(settings: GenerationSettings) -> list[str]:
    """Return the executables that `settings` require."""
    programs = [pythia.PROGRAM]
    if settings.process:
        programs.append(madgraph.PROGRAM)
    if settings.shower == "herwig":
        programs.append(herwig.PROGRAM)
    return programs


@dataclass(frozen=True)
class SimulationChain:
    """Everything that a worker needs to write a shard.

    Attributes:
        settings: The settings of the sample.
        input_file: The user's file of events, if there is one.
        output_directory: The directory of the shards, the gridpack and the pile-up pool.
        versions: The versions of the generators' packages that the run records.
    """

    settings: GenerationSettings
    input_file: EventFile | None
    output_directory: Path
    versions: Mapping[str, str] = field(default_factory=dict)

    @contextmanager
    def stage_input(self) -> Iterator[SimulationChain]:
        """Yield a chain that reads a copy of the input file, which remote workers can access."""
        if self.input_file is None:
            yield self
            return
        staged = self.output_directory / f"{PARTIAL_PREFIX}events{self.input_file.path.suffix}"
        try:
            with translate_write_errors(staged):
                shutil.copyfile(self.input_file.path, staged)
            yield copy.replace(self, input_file=copy.replace(self.input_file, path=staged))
        finally:
            staged.unlink(missing_ok=True)

    def write_shard(self, events: range, path: Path) -> None:
        self._check_versions()
        with create_workspace() as work_directory:
            if self.input_file is not None and self.input_file.format != LHE:
                hepmc = work_directory / "events.hepmc"
                with hepmc.open("wb") as stream:
                    stream.writelines(self.input_file.extract_events(events))
                output = self._simulate_hepmc(
                    work_directory, events, hepmc, self.input_file.format.name
                )
            else:
                output = self._simulate_lhe(work_directory, events)
            shutil.move(output, path)

    def _check_versions(self) -> None:
        for package, installed in read_versions(list_programs(self.settings)).items():
            if installed != self.versions.get(package, installed):
                raise InputError(
                    f"a worker has {package} {installed}, and the run {self.versions[package]}; "
                    "put the same generators on every worker's PATH"
                )

    def _get_hard_events(self, events: range) -> bytes:
        """Return the content of an LHE file, from the input file or from MadGraph."""
        if self.input_file is not None:
            return b"".join(self.input_file.extract_events(events))
        seed = self.settings.derive_seed(Stage.HARD_PROCESS, events.start)
        return madgraph.draw_events(self.output_directory / GRIDPACK_FILE, len(events), seed)

    def _simulate_lhe(self, work_directory: Path, events: range) -> Path:
        lhe, count = self._get_hard_events(events), len(events)
        seed = self.settings.derive_seed(Stage.SHOWER, events.start)
        if self.settings.shower == "herwig":
            hepmc = herwig.shower_events(work_directory, lhe, self.settings.pdf, count, seed)
            return self._simulate_hepmc(work_directory, events, hepmc, HEPMC2.name)
        self._prepare_detector(work_directory, events, hepmc_format=None)
        card = pythia.prepare_shower(work_directory, lhe, self.settings, count, seed)
        return delphes.simulate_pythia(work_directory, card, count)

    def _simulate_hepmc(
        self, work_directory: Path, events: range, hepmc: Path, hepmc_format: str
    ) -> Path:
        self._prepare_detector(work_directory, events, hepmc_format)
        return delphes.simulate_hepmc(work_directory, hepmc, hepmc_format, len(events))

    def _prepare_detector(
        self, work_directory: Path, events: range, hepmc_format: str | None
    ) -> None:
        seed = self.settings.derive_seed(Stage.DETECTOR, events.start)
        card = delphes.build_card(self.settings, seed, hepmc_format)
        delphes.install_cards(work_directory, card, self.output_directory / MINIMUM_BIAS_FILE)
