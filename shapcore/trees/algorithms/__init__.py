"""The kernels. They operate on arrays, and are independent of the library that trained a model."""
