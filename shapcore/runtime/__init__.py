"""Infrastructure shared by the `toptag` and `pdfshap` commands. Not a public interface."""
