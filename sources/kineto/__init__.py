"""Traces of PyTorch's own profiler, Kineto, from NVIDIA and AMD GPUs."""
