"""Signal numerics on arrays and tensors."""
