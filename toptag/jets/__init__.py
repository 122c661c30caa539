"""From events to jets: clustering, selection, grooming and truth matching."""
