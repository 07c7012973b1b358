"""From a node table to numbers: the encoder, and a file for each role of a column."""
