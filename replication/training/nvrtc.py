"""Compiling and launching a CUDA kernel, with the NVRTC that PyTorch's Linux wheels bring along."""

import ctypes
from typing import Any

import torch


def compile_for(source: str, capability: tuple[int, int]) -> bytes:
    """Machine code for GPUs of that compute capability. It takes no GPU to make."""
    from cuda.bindings import nvrtc

    program = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], []))
    options = [b"--std=c++17", b"--gpu-architecture=sm_%d%d" % capability]
    if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
        log = bytearray(_checked(nvrtc.nvrtcGetProgramLogSize(program)))
        _checked(nvrtc.nvrtcGetProgramLog(program, log))
        raise RuntimeError(log.decode())
    binary = bytearray(_checked(nvrtc.nvrtcGetCUBINSize(program)))
    _checked(nvrtc.nvrtcGetCUBIN(program, binary))
    _checked(nvrtc.nvrtcDestroyProgram(program))
    return bytes(binary)


class Kernel:
    """A kernel of one struct argument, loaded on `device` and launched on its current stream."""

    def __init__(self, source: str, name: str, threads: int, device: torch.device):
        from cuda.bindings import driver

        self.driver, self.threads, self.device = driver, threads, device
        binary = compile_for(source, torch.cuda.get_device_capability(device))
        with torch.cuda.device(device):
            torch.cuda.current_stream().synchronize()  # makes the context current in this thread
            module = _checked(driver.cuModuleLoadData(binary))
            self.function = _checked(driver.cuModuleGetFunction(module, name.encode()))

    def __call__(self, blocks: int, argument: ctypes.Structure) -> None:
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(argument))
        stream = self.driver.CUstream(torch.cuda.current_stream(self.device).cuda_stream)
        grid, block, address = (blocks, 1, 1), (self.threads, 1, 1), ctypes.addressof(arguments)
        _checked(self.driver.cuLaunchKernel(self.function, *grid, *block, 0, stream, address, 0))


def _checked(reply: tuple[Any, ...]) -> Any:
    """The bindings return a status and then any value."""
    if reply[0]:
        raise RuntimeError(f"CUDA reports {reply[0]!r}")
    return reply[-1]
