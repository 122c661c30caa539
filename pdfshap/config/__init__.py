"""The settings of each command."""

from pdfshap.config.commands import Chi2Settings, FoldsSettings, ImpactSettings, RegionsSettings
from pdfshap.config.study import StudySettings

__all__ = ["Chi2Settings", "FoldsSettings", "ImpactSettings", "RegionsSettings", "StudySettings"]
