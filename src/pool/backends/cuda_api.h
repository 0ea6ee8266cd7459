/* As much of CUDA's driver API as the pool needs, so that building takes no toolkit. A test
 * compares it with the toolkit's cuda.h. */
#pragma once

#include <stddef.h>

#ifndef CUDA_VERSION
typedef unsigned long long CUdeviceptr;
typedef unsigned long long CUmemGenericAllocationHandle;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmemAllocationProp_st CUmemAllocationProp;
typedef struct CUmemAccessDesc_st CUmemAccessDesc;
#endif

enum {
    MW_CU_NOT_READY = 600,
    MW_CU_HAS_VIRTUAL_MEMORY = 102,
    MW_CU_PINNED = 1,
    MW_CU_ON_DEVICE = 1,
    MW_CU_READ_WRITE = 3,
    MW_CU_WITHOUT_TIMING = 2,
};

/* CUmemAllocationProp and CUmemAccessDesc. */
struct mw_cu_placement {
    unsigned type, handle_types, location;
    int device;
    void *unused[2];
};

struct mw_cu_access {
    unsigned location;
    int device;
    unsigned flags;
};

/* X(name, parameters). All return 0 for success. */
/* clang-format off */
#define MW_CU_NEEDED(X) \
    X(cuInit, (unsigned flags)) \
    X(cuDeviceGet, (int *ret, int number)) \
    X(cuDeviceGetAttribute, (int *ret, unsigned attribute, int device)) \
    X(cuDeviceTotalMem_v2, (size_t *ret, int device)) \
    X(cuDevicePrimaryCtxRetain, (CUcontext *ret, int device)) \
    X(cuDevicePrimaryCtxRelease, (int device)) \
    X(cuCtxPushCurrent_v2, (CUcontext context)) \
    X(cuCtxPopCurrent_v2, (CUcontext *ret)) \
    X(cuMemAlloc_v2, (CUdeviceptr *ret, size_t size)) \
    X(cuMemFree_v2, (CUdeviceptr start)) \
    X(cuEventCreate, (CUevent *ret, unsigned flags)) \
    X(cuEventRecord, (CUevent event, CUstream stream)) \
    X(cuEventQuery, (CUevent event)) \
    X(cuEventDestroy_v2, (CUevent event))

/* Since CUDA 10.2. */
#define MW_CU_VIRTUAL(X) \
    X(cuMemGetAllocationGranularity, (size_t *ret, const CUmemAllocationProp *where, unsigned which)) \
    X(cuMemAddressReserve, (CUdeviceptr *ret, size_t size, size_t alignment, CUdeviceptr hint, \
                            unsigned long long flags)) \
    X(cuMemAddressFree, (CUdeviceptr start, size_t size)) \
    X(cuMemCreate, (CUmemGenericAllocationHandle *ret, size_t size, const CUmemAllocationProp *where, \
                    unsigned long long flags)) \
    X(cuMemRelease, (CUmemGenericAllocationHandle handle)) \
    X(cuMemMap, (CUdeviceptr start, size_t size, size_t offset, CUmemGenericAllocationHandle handle, \
                 unsigned long long flags)) \
    X(cuMemUnmap, (CUdeviceptr start, size_t size)) \
    X(cuMemSetAccess, (CUdeviceptr start, size_t size, const CUmemAccessDesc *access, size_t count))
/* clang-format on */
