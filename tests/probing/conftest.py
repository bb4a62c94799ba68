import pytest
import torch


@pytest.fixture(params=[1, 2])
def seed(request):
    """Runs a test on two draws of its weights and inputs."""
    torch.manual_seed(request.param)
    return request.param
