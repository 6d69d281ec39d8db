"""What a callable says about itself: its parameters, annotations and docstring."""
