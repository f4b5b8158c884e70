import pytest
import torch

from sparring.export.model import export_model
from sparring.networks.devices import choose_device, cpu_for, explaining_full_gpu
from sparring_bridge import ActionSpec, BehaviorSpec, SensorSpec, SparringError
from tests.support.learners import learner_for


def test_a_gpu_that_runs_no_kernel_is_passed_over_or_if_asked_for_refused(monkeypatch, caplog):
    def fail(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", fail)
    assert choose_device(None).type == "cpu" and "no kernel image" in caplog.text
    with pytest.raises(SparringError, match=r"on the device\)\..*--torch-device cpu"):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("text", "raised"),
    [
        ("CUDA out of memory. Tried to allocate 2.00 GiB", SparringError),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", SparringError),
        ("mat1 and mat2 shapes cannot be multiplied", RuntimeError),
    ],
)
def test_only_a_full_gpu_gets_the_plain_message(text, raised):
    with (
        pytest.raises(raised, match="--torch-device" if raised is SparringError else text),
        explaining_full_gpu(),
    ):
        raise RuntimeError(text)


def test_a_model_is_compared_with_a_copy_on_the_cpu():
    policy = learner_for(BehaviorSpec((SensorSpec("x", (2,)),), ActionSpec(1))).policy
    policy._device = torch.device("meta")  # on which no comparison could pass
    assert export_model(policy, "standard") and policy._device.type == "meta"


@pytest.mark.parametrize("shape", [(256, 128, 128), (2048, 256, 256), (2, 256, 128, 30)])
def test_large_products_keep_their_precision_and_torch_its_settings(shape):
    *twins, rows, inputs, outputs = shape
    generator = torch.Generator().manual_seed(0)
    left, right = (
        torch.randn(*twins, *each, generator=generator) for each in [(rows, inputs), (inputs, outputs)]
    )
    before = torch.get_float32_matmul_precision(), torch.get_num_threads()
    with cpu_for(10**9, 2):
        product = left @ right
    assert (product - left.double() @ right.double()).abs().max() < 1e-3  # bfloat16 would be off by 0.1
    assert (torch.get_float32_matmul_precision(), torch.get_num_threads()) == before
