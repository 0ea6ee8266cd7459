/* Records the outcome of CUDA's calls, as the domains `cuda:N` and `cuda-pinned`. Each function
 * gets the driver's result, and reads what was returned only if that is 0. */
#pragma once

#include "probe/devices/cuda/api.h"
#include "probe/devices/entry_map.h"
#include "probe/hooks/driver.h"

#define MW_DECLARE(name, suffix, version, parameters) CUresult name##suffix parameters;
MW_CUDA_ASKED(MW_DECLARE)
#undef MW_DECLARE

/* devices.c */
enum { MW_CUDA_HOST = -1 };

CUdevice mw_cuda_current_device(const struct mw_call *call);

/* Charges the caller with a entry, or with its failure. Returns the pool in which to record it,
 * or NULL. */
struct mw_pool *mw_cuda_charge(const struct mw_call *call, CUresult result, CUdevice device,
                               struct mw_new_entry *entry);

/* After that: now and then, notes what the device itself has in use. */
void mw_cuda_watch(const struct mw_call *call, struct mw_pool *pool, CUdevice device);

/* blocks.c */
void mw_cuda_allocated(const struct mw_call *call, CUresult result, const CUdeviceptr *block,
                       size_t size);
void mw_cuda_allocated_in_stream(const struct mw_call *call, CUresult result,
                                 const CUdeviceptr *block, size_t size, CUstream stream);
void mw_cuda_pinned(const struct mw_call *call, CUresult result, void *const *block, size_t size);
void mw_cuda_freed(const struct mw_call *call, CUresult result, CUdeviceptr block);
void mw_cuda_plane_created(const struct mw_call *call, CUresult result, const void *handle,
                           const struct mw_cuda_plane *shape);
void mw_cuda_volume_created(const struct mw_call *call, CUresult result, const void *handle,
                            const struct mw_cuda_volume *shape, unsigned levels);
void mw_cuda_array_destroyed(const struct mw_call *call, CUresult result, const void *array);
void mw_cuda_free_all(const struct mw_call *call, CUcontext context);

/* physical.c */
void mw_cuda_created(const struct mw_call *call, CUresult result,
                     const CUmemGenericAllocationHandle *handle, size_t size,
                     const struct mw_cuda_placement *where);
void mw_cuda_released(const struct mw_call *call, CUresult result,
                      CUmemGenericAllocationHandle handle);
void mw_cuda_retained(CUresult result, const CUmemGenericAllocationHandle *handle,
                      uintptr_t address);
void mw_cuda_mapped(CUresult result, CUdeviceptr start, size_t size,
                    CUmemGenericAllocationHandle handle);
void mw_cuda_unmapped(const struct mw_call *call, CUresult result, CUdeviceptr start, size_t size);

/* contexts.c */
void mw_cuda_attached(CUresult result, const CUcontext *context);
void mw_cuda_detached(const struct mw_call *call, CUresult result, CUcontext context);
void mw_cuda_destroyed(const struct mw_call *call, CUresult result, CUcontext context);
void mw_cuda_primary_retained(CUresult result, const CUcontext *context, CUdevice device);
void mw_cuda_primary_released(const struct mw_call *call, CUresult result, CUdevice device);
void mw_cuda_primary_reset(const struct mw_call *call, CUresult result, CUdevice device);
