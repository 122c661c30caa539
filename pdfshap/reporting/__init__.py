"""Every figure and sentence. The modules that only make sentences do not import matplotlib."""
