// A Level Zero program that has Intel's builder make two hierarchies, and traces rays through them.
// It reads `kernel.spv` and `scene`, whose dwords `queries.rs` lays out, and writes `out`.
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call)                                                                                \
  do {                                                                                             \
    ze_result_t result = call;                                                                     \
    if (result) exit(fprintf(stderr, "%s gives %#x\n", #call, result) > 0);                        \
  } while (0)
#define TYPE(name) .stype = ZE_STRUCTURE_TYPE_##name
#define FORMAT(name) ZE_RTAS_BUILDER_INPUT_DATA_FORMAT_EXP_##name

enum { REPORT_BYTES = 44 * 4, RAY_DWORDS = 10, GROUP = 32 };

static ze_driver_handle_t driver;
static ze_device_handle_t device;
static ze_context_handle_t context;
static uint32_t *next;

static void *load(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  void *bytes = malloc(1 << 22);
  *size = fread(bytes, 1, 1 << 22, file);
  return bytes;
}

static void *take(size_t dwords) { return (next += dwords) - dwords; }

static void *shared(const void *bytes, size_t size) {
  void *memory;
  ze_raytracing_mem_alloc_ext_desc_t low = {TYPE(RAYTRACING_MEM_ALLOC_EXT_DESC)};
  CHECK(zeMemAllocShared(context, &(ze_device_mem_alloc_desc_t){TYPE(DEVICE_MEM_ALLOC_DESC), .pNext = &low},
                         &(ze_host_mem_alloc_desc_t){TYPE(HOST_MEM_ALLOC_DESC)}, size, 128, device, &memory));
  return bytes ? memcpy(memory, bytes, size) : memset(memory, 0, size);
}

static void give_bounds(ze_rtas_geometry_aabbs_exp_cb_params_t *asked) {
  ze_rtas_aabb_exp_t *all = asked->pGeomUserPtr;
  memcpy(asked->pBoundsOut, all + asked->primID, asked->primIDCount * sizeof *all);
}

static const void *geometry(void *part, ze_rtas_aabb_exp_t *part_bounds) {
  uint32_t type = *next++, mask = *next++, count = *next++;
  uint32_t flags = *next++ ? 0 : ZE_RTAS_BUILDER_GEOMETRY_EXP_FLAG_NON_OPAQUE;
  void *info = calloc(1, 128);
  if (type == ZE_RTAS_BUILDER_GEOMETRY_TYPE_EXP_PROCEDURAL) {
    *(ze_rtas_builder_procedural_geometry_info_exp_t *)info = (ze_rtas_builder_procedural_geometry_info_exp_t){
        type, flags, mask, .primCount = count, .pfnGetBoundsCb = give_bounds, .pGeomUserPtr = take(6 * count)};
  } else if (type == ZE_RTAS_BUILDER_GEOMETRY_TYPE_EXP_INSTANCE) {
    *(ze_rtas_builder_instance_geometry_info_exp_t *)info = (ze_rtas_builder_instance_geometry_info_exp_t){
        type, 0, mask, FORMAT(FLOAT3X4_COLUMN_MAJOR), count, take(12), part_bounds, part};
  } else {
    uint32_t corners = type == ZE_RTAS_BUILDER_GEOMETRY_TYPE_EXP_QUADS ? 4 : 3, vertices = *next++;
    void *indices = take(corners * count), *places = take(3 * vertices);
    // The description of quads has the same members.
    *(ze_rtas_builder_triangles_geometry_info_exp_t *)info = (ze_rtas_builder_triangles_geometry_info_exp_t){
        type, flags, mask, corners == 4 ? FORMAT(QUAD_INDICES_UINT32) : FORMAT(TRIANGLE_INDICES_UINT32), FORMAT(FLOAT3),
        count, vertices, 4 * corners, 12, indices, places};
  }
  return info;
}

static void *build(void *part, ze_rtas_aabb_exp_t *bounds) {
  ze_rtas_device_exp_properties_t wanted = {TYPE(RTAS_DEVICE_EXP_PROPERTIES)};
  CHECK(zeDeviceGetProperties(device, &(ze_device_properties_t){TYPE(DEVICE_PROPERTIES), .pNext = &wanted}));
  uint32_t count = *next++;
  const ze_rtas_builder_geometry_info_exp_t *geometries[count];
  for (uint32_t index = 0; index < count; index++) geometries[index] = geometry(part, bounds);
  ze_rtas_builder_exp_handle_t builder;
  ze_rtas_builder_exp_desc_t version = {TYPE(RTAS_BUILDER_EXP_DESC), .builderVersion = ZE_RTAS_BUILDER_EXP_VERSION_CURRENT};
  CHECK(zeRTASBuilderCreateExp(driver, &version, &builder));
  ze_rtas_builder_build_op_exp_desc_t job = {TYPE(RTAS_BUILDER_BUILD_OP_EXP_DESC), .rtasFormat = wanted.rtasFormat,
                                             .ppGeometries = geometries, .numGeometries = count};
  ze_rtas_builder_exp_properties_t needs = {TYPE(RTAS_BUILDER_EXP_PROPERTIES)};
  CHECK(zeRTASBuilderGetBuildPropertiesExp(builder, &job, &needs));
  size_t size = needs.rtasBufferSizeBytesMaxRequired, scratch = needs.scratchBufferSizeBytes;
  void *structure = shared(NULL, size);
  ze_rtas_aabb_exp_t all;
  // The driver crashes without one.
  ze_rtas_parallel_operation_exp_handle_t work;
  CHECK(zeRTASParallelOperationCreateExp(driver, &work));
  zeRTASBuilderBuildExp(builder, &job, malloc(scratch), scratch, structure, size, work, NULL, &all, NULL);
  CHECK(zeRTASParallelOperationJoinExp(work));
  *bounds = all;
  return structure;
}

int main(void) {
  uint32_t one = 1;
  size_t size;
  CHECK(zeInit(0));
  CHECK(zeDriverGet(&one, &driver));
  CHECK(zeDeviceGet(driver, &one, &device));
  CHECK(zeContextCreate(driver, &(ze_context_desc_t){TYPE(CONTEXT_DESC)}, &context));

  next = load("scene", &size);
  ze_rtas_aabb_exp_t bounds;
  void *part = build(NULL, &bounds), *scene = build(part, &bounds);
  uint32_t ball_count = *next++, ray_count = *next++;
  void *balls = shared(take(4 * ball_count), 16 * ball_count);
  void *rays = shared(take(RAY_DWORDS * ray_count), 4 * RAY_DWORDS * ray_count);
  void *arguments[] = {scene, part, balls, rays, shared(NULL, REPORT_BYTES * ray_count)};

  ze_module_handle_t module;
  ze_kernel_handle_t kernel;
  ze_command_list_handle_t list;
  const uint8_t *spirv = load("kernel.spv", &size);
  ze_module_desc_t source = {TYPE(MODULE_DESC), .format = ZE_MODULE_FORMAT_IL_SPIRV, .inputSize = size, .pInputModule = spirv};
  CHECK(zeModuleCreate(context, device, &source, &module, NULL));
  CHECK(zeKernelCreate(module, &(ze_kernel_desc_t){TYPE(KERNEL_DESC), .pKernelName = "everything"}, &kernel));
  CHECK(zeKernelSetGroupSize(kernel, GROUP, 1, 1));
  for (uint32_t index = 0; index < 5; index++) CHECK(zeKernelSetArgumentValue(kernel, index, sizeof(void *), &arguments[index]));
  ze_command_queue_desc_t at_once = {TYPE(COMMAND_QUEUE_DESC), .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
  CHECK(zeCommandListCreateImmediate(context, device, &at_once, &list));
  CHECK(zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){ray_count / GROUP, 1, 1}, NULL, 0, NULL));

  FILE *out = fopen("out", "wb");
  return fwrite(arguments[4], REPORT_BYTES, ray_count, out) != ray_count || fclose(out);
}
