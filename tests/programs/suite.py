"""Tests in the shapes that people write, for pytest on a GPU. Those with `leaks` in their names do."""

import functools
import logging
import os
import unittest

import cupy
import jax
import pytest
import torch

os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.05"
KEPT = []


@pytest.fixture(scope="module")
def model():
    return torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.Flatten(), torch.nn.LazyLinear(10)).cuda()


def images():
    return torch.randn(8, 3, 32, 32, device="cuda")


def test_first_product():
    assert (torch.ones(512, 512, device="cuda") @ torch.ones(512, 512, device="cuda")).sum() > 0


@pytest.mark.parametrize("step", range(3))
def test_gradients_of_a_shared_model(model, step):
    model.zero_grad()
    model(images()).sum().backward()


def test_a_hook_leaks(model):
    handle = model[0].register_forward_hook(lambda _, __, output: KEPT.append(output.detach()))
    model(images())  # leaky-tests
    handle.remove()


def test_transforms_and_solvers():
    matrix = torch.randn(256, 256, device="cuda")
    assert torch.fft.fft2(matrix).isfinite().all()
    assert torch.linalg.svdvals(matrix).isfinite().all()


def test_another_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.nn.Linear(64, 64).cuda()(torch.ones(64, 64, device="cuda"))
    torch.cuda.synchronize()


def test_a_graph():
    graph, noise = torch.cuda.CUDAGraph(), torch.zeros(1 << 20, device="cuda")
    with torch.cuda.graph(graph):
        noise += torch.rand_like(noise)
    graph.replay()


def test_an_error_and_a_log():
    batch = images()
    logging.getLogger().warning("%s", batch)
    with pytest.raises(RuntimeError) as caught:
        batch @ torch.ones(5, device="cuda")
    assert caught.value


@pytest.mark.leakcov(max_peak="65MiB")
def test_within_its_peak():
    torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
    torch.cuda.empty_cache()


@functools.cache
def table(size):
    return torch.zeros(size, device="cuda")  # leaky-tests


def test_a_cache_leaks():
    assert table(1 << 20).sum() == 0


class TestWithSetUp(unittest.TestCase):
    def setUp(self):
        self.batch = images()

    def test_attributes(self):
        self.result = self.batch * 2


def test_cupy_plans_and_generators():
    assert cupy.isfinite(cupy.fft.fft(cupy.random.random((64, 100_003)))).all()


def test_cupy_leaks():
    KEPT.append(cupy.zeros(1 << 20))  # leaky-tests


def test_jax_compiles():
    assert jax.jit(lambda x: (x @ x).sum())(jax.random.normal(jax.random.key(0), (256, 256))).shape == ()


def test_jax_leaks():
    KEPT.append(jax.numpy.ones(1 << 20))  # leaky-tests
