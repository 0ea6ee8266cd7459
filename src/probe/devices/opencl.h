/* Records the outcome of OpenCL's calls, as the domains `opencl:N`. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>

#include "probe/hooks/driver.h"

/* A buffer, an image or a pipe; NULL after a failure. `size` is 0 if only the driver knows it. */
void mw_opencl_created(const struct mw_call *call, cl_context context, cl_mem_flags flags,
                       size_t size, cl_mem object, cl_int error);

void mw_opencl_allocated(const struct mw_call *call, cl_context context, size_t size,
                         cl_uint alignment, void *block);
void mw_opencl_freed(const struct mw_call *call, void *const *blocks, size_t count);

/* A driver may put off an allocation until a command needs it. */
void mw_opencl_enqueued(const struct mw_call *call, cl_command_queue queue, cl_int error);
