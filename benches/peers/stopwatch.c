// An OpenCL layer that appends the milliseconds of each build, compilation and link to the file `builds`.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

typedef void(CL_CALLBACK *Notify)(cl_program, void *);

static const struct _cl_icd_dispatch *next;
static struct _cl_icd_dispatch own;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static void record(double start) {
    const double spent = now() - start;
    FILE *file = fopen("builds", "a");
    fprintf(file, "%f\n", spent);
    fclose(file);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices, const char *options, Notify notify, void *data) {
    const double start = now();
    const cl_int status = next->clBuildProgram(program, count, devices, options, notify, data);
    return record(start), status;
}

static cl_int compile(cl_program program, cl_uint count, const cl_device_id *devices, const char *options, cl_uint header_count,
                      const cl_program *headers, const char **names, Notify notify, void *data) {
    const double start = now();
    const cl_int status = next->clCompileProgram(program, count, devices, options, header_count, headers, names, notify, data);
    return record(start), status;
}

static cl_program link(cl_context context, cl_uint count, const cl_device_id *devices, const char *options, cl_uint part_count,
                       const cl_program *parts, Notify notify, void *data, cl_int *status) {
    const double start = now();
    cl_program program = next->clLinkProgram(context, count, devices, options, part_count, parts, notify, data, status);
    return record(start), program;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size) {
    if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (size) *size = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

// A loader passes a call on where the layer's entry is null.
cl_int clInitLayer(cl_uint count, const struct _cl_icd_dispatch *target, cl_uint *own_count, const struct _cl_icd_dispatch **table) {
    next = target;
    own.clBuildProgram = build, own.clCompileProgram = compile, own.clLinkProgram = link;
    *own_count = sizeof own / sizeof(void *), *table = &own;
    return CL_SUCCESS;
}
