"""A small PDF set and its FK tables: for trying pdfshap, not for publishing."""

from pathlib import Path

CONFIG = Path(__file__).with_name("config.yaml")
PDF_NAME = "pdfshap_starter"
