"""Builds Ascend C sources into shared libraries: preprocessing, the dialect rewriter and the build cache."""
