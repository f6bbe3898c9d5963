"""The `*_ascend_pt` and `*_ascend_ms` folder of a PyTorch or MindSpore rank."""
