"""What several methods are built from: layers, walks, PageRank, calibration and the trees' columns."""
