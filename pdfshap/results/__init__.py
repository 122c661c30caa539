"""The public results. Each joins the numbers of a study to its sentences, figures and files."""
