/* OpenCL. Retaining and releasing need no hook: the driver calls back when an object ends. */
#include "probe/devices/opencl.h"

/* NOLINTBEGIN(readability-redundant-declaration): the wrappers are declared again, as exported */

/* The caller need not want the error, but we do. */
#define DEFINE_CREATOR(name, parameters, arguments, size)                                          \
    MW_WRAP(cl_mem, name, parameters, arguments)                                                   \
    {                                                                                              \
        cl_int own_error = CL_SUCCESS;                                                             \
        error = error ?: &own_error;                                                               \
        MW_FORWARD(name, arguments, (*error = CL_INVALID_OPERATION, NULL),                         \
                   mw_opencl_created(call, context, flags, size, result, *error));                 \
    }

#define EVENTS cl_uint count, const cl_event *waits, cl_event *event

#define DEFINE_COMMAND(name, parameters, arguments)                                                \
    MW_WRAP(cl_int, name, (cl_command_queue queue, MW_UNBRACKET parameters, EVENTS),               \
            (queue, MW_UNBRACKET arguments, count, waits, event))                                  \
    {                                                                                              \
        MW_FORWARD(name, (queue, MW_UNBRACKET arguments, count, waits, event),                     \
                   CL_INVALID_OPERATION, mw_opencl_enqueued(call, queue, result));                 \
    }

/* clang-format off */
DEFINE_CREATOR(clCreateBuffer,
    (cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *error),
    (context, flags, size, host, error), size)
DEFINE_CREATOR(clCreateBufferWithProperties,
    (cl_context context, const cl_mem_properties *properties, cl_mem_flags flags, size_t size,
     void *host, cl_int *error),
    (context, properties, flags, size, host, error), size)
DEFINE_CREATOR(clCreateImage,
    (cl_context context, cl_mem_flags flags, const cl_image_format *format,
     const cl_image_desc *shape, void *host, cl_int *error),
    (context, flags, format, shape, host, error), 0)
DEFINE_CREATOR(clCreateImageWithProperties,
    (cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
     const cl_image_format *format, const cl_image_desc *shape, void *host, cl_int *error),
    (context, properties, flags, format, shape, host, error), 0)
DEFINE_CREATOR(clCreateImage2D,
    (cl_context context, cl_mem_flags flags, const cl_image_format *format, size_t width,
     size_t height, size_t row, void *host, cl_int *error),
    (context, flags, format, width, height, row, host, error), 0)
DEFINE_CREATOR(clCreateImage3D,
    (cl_context context, cl_mem_flags flags, const cl_image_format *format, size_t width,
     size_t height, size_t depth, size_t row, size_t slice, void *host, cl_int *error),
    (context, flags, format, width, height, depth, row, slice, host, error), 0)
DEFINE_CREATOR(clCreatePipe,
    (cl_context context, cl_mem_flags flags, cl_uint packet, cl_uint packets,
     const cl_pipe_properties *properties, cl_int *error),
    (context, flags, packet, packets, properties, error), (size_t)packet * packets)

DEFINE_COMMAND(clEnqueueNDRangeKernel,
    (cl_kernel kernel, cl_uint axes, const size_t *offset, const size_t *global,
     const size_t *local),
    (kernel, axes, offset, global, local))
DEFINE_COMMAND(clEnqueueReadBuffer,
    (cl_mem buffer, cl_bool blocks, size_t offset, size_t size, void *host),
    (buffer, blocks, offset, size, host))
DEFINE_COMMAND(clEnqueueWriteBuffer,
    (cl_mem buffer, cl_bool blocks, size_t offset, size_t size, const void *host),
    (buffer, blocks, offset, size, host))
DEFINE_COMMAND(clEnqueueCopyBuffer,
    (cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, size_t size),
    (from, to, from_offset, to_offset, size))
DEFINE_COMMAND(clEnqueueFillBuffer,
    (cl_mem buffer, const void *pattern, size_t pattern_size, size_t offset, size_t size),
    (buffer, pattern, pattern_size, offset, size))
DEFINE_COMMAND(clEnqueueMigrateMemObjects,
    (cl_uint object_count, const cl_mem *objects, cl_mem_migration_flags flags),
    (object_count, objects, flags))

MW_WRAP(void *, clSVMAlloc, (cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint align),
        (context, flags, size, align))
{
    MW_FORWARD(clSVMAlloc, (context, flags, size, align), NULL,
               mw_opencl_allocated(call, context, size, align, result));
}

MW_WRAP(void, clSVMFree, (cl_context context, void *block), (context, block))
{
    if (!call->real)
        return;
    mw_call_begin(call);
    ((__typeof__(clSVMFree) *)call->real)(context, block);
    if (mw_call_end(call)) {
        mw_opencl_freed(call, &block, 1);
        mw_call_leave(call);
    }
}

typedef void(CL_CALLBACK *svm_callback)(cl_command_queue, cl_uint, void **, void *);

/* With a callback, that does the freeing. */
MW_WRAP(cl_int, clEnqueueSVMFree,
        (cl_command_queue queue, cl_uint block_count, void **blocks, svm_callback callback,
         void *data, EVENTS),
        (queue, block_count, blocks, callback, data, count, waits, event))
{
    MW_FORWARD(clEnqueueSVMFree, (queue, block_count, blocks, callback, data, count, waits, event),
               CL_INVALID_OPERATION,
               mw_opencl_freed(call, blocks, result || callback ? 0 : block_count));
}
/* clang-format on */
/* NOLINTEND(readability-redundant-declaration) */
