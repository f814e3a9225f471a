// An OpenCL program that uses one feature of the driver, named by its argument, and checks the values.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT 256
// The driver's exit handlers would race with other threads.
#define REQUIRE(holds) ((holds) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), _Exit(1)))
#define CALL(call) REQUIRE((call) == CL_SUCCESS)
#define ARG(kernel, index, value) CALL(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static int numbers[COUNT], found[COUNT];
static const size_t all = COUNT, origin[3] = {0};

static const char *TRIPLE = "kernel void triple(global int *a) { a[get_global_id(0)] *= 3; }";

static cl_command_queue new_queue(void) {
    const cl_queue_properties profiled[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    return clCreateCommandQueueWithProperties(context, device, profiled, NULL);
}

static cl_program program_of(const char *source) {
    return clCreateProgramWithSource(context, 1, &source, NULL, NULL);
}

static cl_kernel kernel_of(cl_program program) {
    cl_kernel kernel;
    CALL(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    return kernel;
}

static cl_program built(cl_program program, const char *options) {
    char log[1024] = "";
    const cl_int status = clBuildProgram(program, 0, NULL, options, NULL, NULL);
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    if (status != CL_SUCCESS) fputs(log, stderr);
    CALL(status);
    return program;
}

static cl_kernel build_with(const char *source, const char *options) {
    return kernel_of(built(program_of(source), options));
}

static cl_kernel build(const char *source) {
    return build_with(source, "-cl-std=CL3.0");
}

static cl_mem buffer_of_numbers(void) {
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, NULL);
}

static void launch(cl_command_queue on, cl_kernel kernel, const cl_event *after, cl_event *event) {
    CALL(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &all, NULL, after != NULL, after, event));
}

static void read_back(cl_mem buffer) {
    CALL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof found, found, 0, NULL, NULL));
}

static void require_multiples(const int *values, int factor) {
    for (int i = 0; i < COUNT; i++) REQUIRE(values[i] == factor * numbers[i]);
}

static void require_factor(cl_kernel kernel, int factor) {
    cl_mem a = buffer_of_numbers();
    ARG(kernel, 0, a);
    launch(queue, kernel, NULL, NULL);
    read_back(a);
    require_multiples(found, factor);
}

static cl_program compiled(cl_program program) {
    CALL(clCompileProgram(program, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    return program;
}

static cl_program linked(const char *options, cl_program first, cl_program second) {
    cl_int status;
    cl_program parts[] = {first, second};
    cl_program whole = clLinkProgram(context, 0, NULL, options, second ? 2 : 1, parts, NULL, NULL, &status);
    CALL(status);
    return whole;
}

static void linking(void) {
    cl_program inner = linked("-create-library", compiled(program_of("int twice(int x) { return 2 * x; }")), NULL);
    cl_program five = compiled(program_of("int twice(int); int five(int x) { return twice(twice(x)) + x; }"));
    cl_program main = compiled(program_of("int five(int); kernel void k(global int *a) { a += get_global_id(0); *a = five(*a); }"));
    require_factor(kernel_of(linked("", main, linked("-create-library", inner, five))), 5);
}

// It reads the module from `in.spv`.
static void constants(void) {
    static char module[4096];
    const size_t size = fread(module, 1, sizeof module, fopen("in.spv", "rb"));
    for (int links = 0; links < 2; links++) {
        cl_program program = clCreateProgramWithIL(context, module, size, NULL);
        CALL(clSetProgramSpecializationConstant(program, 1, 1, &(char){1}));
        CALL(clSetProgramSpecializationConstant(program, 2, 1, &(char){-3}));
        CALL(clSetProgramSpecializationConstant(program, 3, 8, &(cl_long){20L << 32}));
        CALL(clSetProgramSpecializationConstant(program, 4, 4, &(float){300.5f}));
        require_factor(kernel_of(links ? linked("", compiled(program), NULL) : built(program, "")), 1317);
    }
}

// It writes the binary to `binary`.
static void saving(void) {
    static unsigned char binary[1 << 20];
    size_t size;
    cl_program program = built(program_of(TRIPLE), "");
    CALL(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    CALL(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(void *), &(unsigned char *){binary}, NULL));
    REQUIRE(fwrite(binary, 1, size, fopen("binary", "wb")) == size);
}

static void recursion(void) {
    require_factor(build("int sum(int n, int x) { return n < 2 ? x : sum(n - 1, x) + sum(n - 2, x); }"
                         "kernel void k(global int *a) { a += get_global_id(0); *a = sum(3 + (*a < 0), *a); }"), 3);
}

static void foreign_option(void) {
    require_factor(build_with(TRIPLE, "-cl-replace-global-offsets-by-zero"), 3);
}

static void buffers(void) {
    cl_kernel kernel = build(TRIPLE);
    cl_mem a = buffer_of_numbers(), b = clCreateBuffer(context, 0, sizeof numbers, NULL, NULL);
    const int seven = 7;
    ARG(kernel, 0, a);
    launch(queue, kernel, NULL, NULL);
    CALL(clEnqueueFillBuffer(queue, b, &seven, 4, 0, sizeof numbers, 0, NULL, NULL));
    CALL(clEnqueueCopyBuffer(queue, a, b, 4, 12, 40, 0, NULL, NULL));
    read_back(b);
    for (int i = 0; i < COUNT; i++) REQUIRE(found[i] == (i >= 3 && i < 13 ? 3 * numbers[i - 2] : 7));

    // The program's own memory, at an address that is not a page's.
    int *own = (int *)malloc(sizeof numbers + 4) + 1;
    memcpy(own, numbers, sizeof numbers);
    cl_mem c = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof numbers, own, NULL);
    ARG(kernel, 0, c);
    launch(queue, kernel, NULL, NULL);
    require_multiples(
        clEnqueueMapBuffer(queue, c, CL_TRUE, CL_MAP_READ, 0, sizeof numbers, 0, NULL, NULL, NULL), 3);
}

static void shared_memory(void) {
    void *(*allocate)(cl_context, cl_device_id, void *, size_t, cl_uint, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clSharedMemAllocINTEL");
    cl_kernel kernel = build("kernel void follow(global ulong *p) { ((global int *)*p)[get_global_id(0)] *= 3; }");
    int *unified = allocate(context, device, NULL, sizeof numbers, 0, NULL);
    int **pointer = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof *pointer, 0);
    memcpy(unified, numbers, sizeof numbers);
    CALL(clEnqueueSVMMemcpy(queue, CL_TRUE, pointer, &unified, sizeof unified, 0, NULL, NULL));
    CALL(clSetKernelArgSVMPointer(kernel, 0, pointer));
    CALL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, sizeof unified, &unified));
    launch(queue, kernel, NULL, NULL);
    CALL(clFinish(queue));
    require_multiples(unified, 3);
}

// A shape's texels go in, are sampled halfway to the next along x, and are written to a second image.
static void image_of(cl_mem_object_type type, const char *name, const char *at, const size_t size[3]) {
    const cl_image_format format = {CL_R, CL_FLOAT};
    const cl_image_desc desc = {type, size[0], size[1], size[2], type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? size[1] : size[2]};
    float texels[COUNT], results[COUNT];
    for (int i = 0; i < COUNT; i++) texels[i] = numbers[i];
    char source[512];
    snprintf(source, sizeof source,
             "#define AT(v) (v)%s\n kernel void blur(read_only %s a, write_only %s b, sampler_t s) {"
             "  int4 p = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);"
             "  float4 middle = convert_float4(p) + (float4)(1, %d * 0.5f, %d * 0.5f, 0);"
             "  write_imagef(b, AT(p), read_imagef(a, s, AT(middle))); }",
             at, name, name, type != CL_MEM_OBJECT_IMAGE1D_ARRAY, type == CL_MEM_OBJECT_IMAGE3D);
    const cl_sampler_properties linear[] = {CL_SAMPLER_NORMALIZED_COORDS, CL_FALSE, CL_SAMPLER_ADDRESSING_MODE,
                                            CL_ADDRESS_CLAMP, CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0};
    cl_kernel kernel = build(source);
    cl_sampler sampler = clCreateSamplerWithProperties(context, linear, NULL);
    cl_mem a = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &desc, texels, NULL);
    cl_mem b = clCreateImage(context, 0, &format, &desc, NULL, NULL);
    ARG(kernel, 0, a), ARG(kernel, 1, b), ARG(kernel, 2, sampler);
    CALL(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, size, NULL, 0, NULL, NULL));
    CALL(clEnqueueReadImage(queue, b, CL_TRUE, origin, size, 0, 0, results, 0, NULL, NULL));
    for (int i = 0; i < COUNT; i++) REQUIRE(results[i] == (texels[i] + ((i + 1) % size[0] ? texels[i + 1] : 0)) / 2);
}

static void images(void) {
    image_of(CL_MEM_OBJECT_IMAGE1D, "image1d_t", ".x", (size_t[]){COUNT, 1, 1});
    image_of(CL_MEM_OBJECT_IMAGE1D_ARRAY, "image1d_array_t", ".xy", (size_t[]){64, 4, 1});
    image_of(CL_MEM_OBJECT_IMAGE2D, "image2d_t", ".xy", (size_t[]){4, 64, 1});
    image_of(CL_MEM_OBJECT_IMAGE2D_ARRAY, "image2d_array_t", "", (size_t[]){8, 8, 4});
    image_of(CL_MEM_OBJECT_IMAGE3D, "image3d_t", "", (size_t[]){16, 2, 8});
}

static void private_and_local_memory(void) {
    cl_kernel kernel = build(
        "kernel void stash(global int *a) {"
        "  int own[400], x = a[get_global_id(0)], l = get_local_id(0), last = get_local_size(0) - 1;"
        "  local int shared[256];"
        "  for (int i = 0; i < 400; i++) own[(i + x) % 400] = i * x;"
        "  shared[last - l] = own[(5 + x) % 400];"
        "  barrier(CLK_LOCAL_MEM_FENCE);"
        "  a[get_global_id(0)] = shared[last - l]; }");
    cl_mem a = buffer_of_numbers();
    ARG(kernel, 0, a);
    launch(queue, kernel, NULL, NULL);
    read_back(a);
    require_multiples(found, 5);
}

static void require_tripling(cl_kernel kernel) {
    cl_mem a = buffer_of_numbers();
    ARG(kernel, 0, a);
    launch(queue, kernel, NULL, NULL);
    read_back(a);
    require_multiples(found, 3);
}

static void calls(void) {
    require_tripling(build_with(
        "__attribute__((noinline)) int thrice(int x) { return 3 * x; }"
        "kernel void call(global int *a) { a[get_global_id(0)] = thrice(a[get_global_id(0)]); }",
        "-cl-opt-disable"));
}

static void host_rounding(void) {
    cl_kernel kernel = build("kernel void add(global int *a) { a += get_global_id(0); *a = ceil(3 * *a + 0x1p-30f); }");
    fesetround(FE_UPWARD);
    require_tripling(kernel);
    REQUIRE(fegetround() == FE_UPWARD);
}

static void events(void) {
    cl_kernel kernel = build(TRIPLE);
    cl_mem a = buffer_of_numbers();
    cl_event gate = clCreateUserEvent(context, NULL), first, second;
    cl_command_queue other = new_queue();
    ARG(kernel, 0, a);
    launch(other, kernel, &gate, &first);
    launch(queue, kernel, &first, &second);
    CALL(clSetUserEventStatus(gate, CL_COMPLETE));
    read_back(a);
    require_multiples(found, 9);

    cl_ulong before = 0, time;
    const cl_event ran[] = {first, first, second, second};
    for (int i = 0; i < 4; i++) {
        const cl_profiling_info which = i % 2 ? CL_PROFILING_COMMAND_END : CL_PROFILING_COMMAND_START;
        CALL(clGetEventProfilingInfo(ran[i], which, sizeof time, &time, NULL));
        REQUIRE(i % 2 ? time > before : time > 0);
        before = time;
    }
}

static void printing(void) {
    launch(queue, build("kernel void say() { if (get_global_id(0) == 200) printf(\"item %d\\n\", 200); }"), NULL, NULL);
    CALL(clFinish(queue));
}

static void *triple_four_times(void *shared) {
    cl_kernel kernel = clCloneKernel(shared, NULL);
    cl_command_queue own = new_queue();
    cl_mem a = buffer_of_numbers();
    int values[COUNT];
    ARG(kernel, 0, a);
    for (int i = 0; i < 4; i++) launch(own, kernel, NULL, NULL);
    CALL(clEnqueueReadBuffer(own, a, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    require_multiples(values, 81);
    return NULL;
}

static void threads(void) {
    pthread_t each[4];
    cl_kernel kernel = build(TRIPLE);
    for (int i = 0; i < 4; i++) pthread_create(&each[i], NULL, triple_four_times, kernel);
    for (int i = 0; i < 4; i++) pthread_join(each[i], NULL);
}

// The wait must fail, even after another, and the program must still be able to go on and end.
static void require_failure(const char *source) {
    cl_kernel kernel = build(source);
    cl_mem a = buffer_of_numbers();
    ARG(kernel, 0, a);
    launch(queue, kernel, NULL, NULL);
    clEnqueueReadBuffer(queue, a, CL_TRUE, 0, sizeof found, found, 0, NULL, NULL);
    REQUIRE(clFinish(queue) != CL_SUCCESS);
    clReleaseMemObject(a), clReleaseKernel(kernel), clReleaseCommandQueue(queue), clReleaseContext(context);
}

static void stray_pointer(void) {
    require_failure("kernel void stray(global int *a) { if (get_global_id(0) == 77) *(global int *)(0x7000000000 + 4L * *a) = 1; }");
}

static void endless_loop(void) {
    require_failure("kernel void spin(volatile global int *a) { while (*a) {} }");
}

int main(int count, char **arguments) {
#define FEATURE(name) {#name, name}
    const struct { const char *name; void (*check)(void); } features[] = {
        FEATURE(buffers), FEATURE(shared_memory), FEATURE(images),  FEATURE(private_and_local_memory), FEATURE(events),
        FEATURE(printing), FEATURE(threads),      FEATURE(stray_pointer), FEATURE(endless_loop),
        FEATURE(calls), FEATURE(host_rounding), FEATURE(linking), FEATURE(constants), FEATURE(saving),
        FEATURE(recursion), FEATURE(foreign_option),
    };
    REQUIRE(count == 2);
    for (int i = 0; i < COUNT; i++) numbers[i] = 1 + i * 37 % 101;
    CALL(clGetPlatformIDs(1, &platform, NULL));
    CALL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = new_queue();
    for (size_t i = 0; i < sizeof features / sizeof *features; i++) {
        if (strcmp(features[i].name, arguments[1]) == 0) return features[i].check(), 0;
    }
    return 2;
}
