"""Keeping linear algebra repeatable."""

from contextlib import AbstractContextManager

from threadpoolctl import threadpool_limits


def one_blas_thread() -> AbstractContextManager[object]:
    """A sum that is split between threads rounds differently, and a seed must fix every bit."""
    limits: AbstractContextManager[object] = threadpool_limits(1, user_api="blas")
    return limits
