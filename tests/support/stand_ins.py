"""What a GPU's libraries do, imitated on the CPU."""

from types import MethodType

import torch
from torch.overrides import TorchFunctionMode

_PRODUCTS = {"linear", "matmul", "addmm", "bmm", "baddbmm"}


class Tf32(TorchFunctionMode):
    """While torch's setting allows it, a product's float32 inputs keep 10 bits of their mantissa."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if getattr(func, "__name__", "").strip("_") in _PRODUCTS and is_tf32_on():
            args = [_rounded(one) if getattr(one, "dtype", None) == torch.float32 else one for one in args]
        return func(*args, **(kwargs or {}))


def is_tf32_on():
    matmul = torch.backends.cuda.matmul
    return matmul.fp32_precision == "tf32" if hasattr(torch.backends, "fp32_precision") else matmul.allow_tf32


def _rounded(values):
    plain = values.detach().contiguous()
    return values + ((plain.view(torch.int32) & -(1 << 13)).view(torch.float32) - plain)


class Fused(torch.autograd.Function):
    """Any function as one opaque operation, with the right gradient."""

    @staticmethod
    def forward(ctx, function, values):
        ctx.function, ctx.values = function, values.detach()
        return function(values)

    @staticmethod
    def backward(ctx, gradient):
        with torch.enable_grad():
            return None, torch.autograd.grad(ctx.function(leaf := ctx.values.requires_grad_()), leaf, gradient)[0]


def fuse_norms(hf, by_class):
    """The hub's kernels replace a module's `forward`. Other libraries replace its class."""
    for module in hf.modules():
        if type(module).__name__.endswith("Norm"):
            own = type(module).forward

            def forward(self, values, plain=own):
                return Fused.apply(MethodType(plain, self), values)

            if by_class:
                module.__class__ = type("FusedRMSNorm", (type(module),), {"forward": forward})
            else:
                module.forward = MethodType(forward, module)
    return hf


class NoBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values, weight):
        return values @ weight.T

    @staticmethod
    def backward(ctx, gradient):
        return None, None


class OnAppleGpu(torch.Tensor):
    """It can leave for the CPU, but not become float64 on the way."""

    def to(self, *args, **kwargs):
        if torch.float64 in (*args, *kwargs.values()):
            raise TypeError("Cannot convert a MPS Tensor to float64")
        return super().to(*args, **kwargs)

    def double(self):
        return self.to(torch.float64)

    def cpu(self):
        return self.as_subclass(torch.Tensor)


# As sitecustomize.py. Once the file `trigger` is there, every pass in the process fails, as after a device-side assert.
FAILING_GPU = """
import os, sys
if "explorer.service" in sys.orig_argv or "serve" in sys.orig_argv:
    import torch
    trigger, has_failed = os.path.join(os.path.dirname(__file__), "trigger"), False

    def fail(*_):
        global has_failed
        if os.path.exists(trigger):
            os.unlink(trigger)
            has_failed = True
        if has_failed:
            raise RuntimeError("CUDA error: device-side assert triggered")

    torch.nn.modules.module.register_module_forward_pre_hook(fail)
"""
