"""The storage format of a tensor. It is only an attribute of the storage: the values keep their logical layout."""

from typing import Any

# Values of aclFormat.
ND = 2
FRACTAL_NZ = 29

_FORMAT_ATTRIBUTE = "_npu_format"


def get_npu_format(tensor: Any) -> int:
    """Return the aclFormat of `tensor`, as `torch_npu.get_npu_format` does."""
    return getattr(tensor.untyped_storage(), _FORMAT_ATTRIBUTE, ND)


def set_npu_format(tensor: Any, acl_format: int) -> None:
    """Set the aclFormat of `tensor`, and of all tensors that share its storage."""
    setattr(tensor.untyped_storage(), _FORMAT_ATTRIBUTE, acl_format)
