"""The objects that users hold: tools, the decorator and the registry."""
