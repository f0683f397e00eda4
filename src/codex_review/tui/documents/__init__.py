"""Functions that render findings, contracts, code and Markdown as blocks for a TextView. They use no widgets."""
