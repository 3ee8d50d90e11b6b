import jax
import pytest


@pytest.fixture(autouse=True)
def quick_compilation():
    """These problems are tiny, so compiling well would cost far more than it saves."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
