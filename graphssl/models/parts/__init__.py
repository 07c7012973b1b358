"""What several methods are built from: layers, walks, PageRank, calibration, and the inputs of trees and PyG."""
