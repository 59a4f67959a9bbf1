"""An emulation of torch_npu for a CPU build of PyTorch: the "npu" device, `torch.npu` and the `torch_npu` module.

Only `import_hook` and `formats` can be imported without importing PyTorch.
"""
