"""Models that score jets from their constituents: taggers, ONNX networks and functions."""
