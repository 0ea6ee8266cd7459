"""Allocates through NVIDIA's own bindings until the device is full."""

import sys

from cuda.bindings import driver


def check(result, *values):
    if result != driver.CUresult.CUDA_SUCCESS:
        sys.exit(result.name)
    return values[0] if values else None


check(*driver.cuInit(0))
device = check(*driver.cuDeviceGet(0))
check(*driver.cuCtxSetCurrent(check(*driver.cuDevicePrimaryCtxRetain(device))))
check(*driver.cuMemFree(check(*driver.cuMemAlloc(1001))))
ordered = check(*driver.cuMemAllocAsync(1002, 0))  # in a stream
pinned = check(*driver.cuMemAllocHost(1003))  # pinned
while True:
    check(*driver.cuMemAlloc(10 << 20))  # the hoard
