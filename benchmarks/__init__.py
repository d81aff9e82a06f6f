"""Speed and quality benchmarks, each compared with a baseline in the same run."""
