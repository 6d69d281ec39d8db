"""The type model: an annotation becomes nodes, which schema, converter and repair all read."""
