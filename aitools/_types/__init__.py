"""The type model: an annotation becomes a tree of nodes. Start reading at `node.py`."""
