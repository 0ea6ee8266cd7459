/* Shared virtual memory in an OpenCL 2.0 context. libOpenCL is loaded at run time. */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "pool/internal.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(clRetainContext) X(clReleaseContext) X(clSVMAlloc) X(clSVMFree) \
    X(clEnqueueMarkerWithWaitList) X(clFlush) X(clGetEventInfo) X(clReleaseEvent)
/* clang-format on */

struct opencl {
#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    FUNCTIONS(DECLARE)
    cl_context context;
};

static void *acquire(void *context, size_t size)
{
    const struct opencl *cl = context;
    return cl->clSVMAlloc(cl->context, CL_MEM_READ_WRITE, size, 0);
}

static void release(void *context, void *start, MW_UNUSED size_t size)
{
    const struct opencl *cl = context;
    cl->clSVMFree(cl->context, start);
}

static void *record(void *context, void *queue)
{
    const struct opencl *cl = context;
    cl_event event;
    if (cl->clEnqueueMarkerWithWaitList(queue, 0, NULL, &event) != CL_SUCCESS)
        return NULL;
    cl->clFlush(queue);
    return event;
}

/* A negative status is an error, which also ends the work. */
static bool is_done(void *context, void *event)
{
    const struct opencl *cl = context;
    cl_int status = CL_COMPLETE;
    cl->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status <= CL_COMPLETE;
}

static void forget(void *context, void *event)
{
    ((const struct opencl *)context)->clReleaseEvent(event);
}

static void finish(void *context)
{
    struct opencl *cl = context;
    cl->clReleaseContext(cl->context);
    free(cl);
}

static bool load(struct opencl *cl)
{
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    if (!loader)
        return mw_pool_fail(ENODEV, "cannot load OpenCL: %s", dlerror());
    const char *missing = NULL;
#define LOAD(name) missing = (cl->name = dlsym(loader, #name)) ? missing : #name;
    FUNCTIONS(LOAD)
    if (missing)
        return mw_pool_fail(ENODEV, "the OpenCL loader lacks %s", missing);
    return cl->clRetainContext(cl->context) == CL_SUCCESS ||
           mw_pool_fail(EINVAL, "backend_context must be a cl_context");
}

bool mw_backend_opencl(struct memwhy_pool *pool)
{
    struct opencl *cl = calloc(1, sizeof *cl);
    if (!cl)
        return mw_pool_fail_bookkeeping();
    cl->context = pool->options.backend_context;
    if (!load(cl)) {
        free(cl);
        return false;
    }
    pool->options.backend_context = cl;
    pool->backend = (struct memwhy_pool_backend){
        acquire, release, .record = record, .is_done = is_done, .forget = forget, .finish = finish};
    return true;
}
