"""The CANN interfaces that host code uses to compute a tiling: platform queries, scratch sizes and tiling structs."""
