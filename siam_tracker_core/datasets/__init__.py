"""Readers that turn each dataset, as its authors ship it, into a list of `AnnotatedSequence`."""
