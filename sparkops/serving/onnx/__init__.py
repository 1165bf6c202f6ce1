"""A plan as an ONNX graph. Only `layout.py` and `feed.py` work without the onnx package."""
