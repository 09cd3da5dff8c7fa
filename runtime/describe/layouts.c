/* DTensor's MeshProto and LayoutProto. DTensor wants a mesh's ids to count up, so they are positions in the
 * mesh, and the devices' names say which GPU is where. */
#include <inttypes.h>
#include <stdlib.h>
#include <xrt.h>

#include "proto/descriptions.pb.h"
#include "runtime/describe/writer.h"

enum { MAX_DEVICES_IN_TEXT = 32 };

static tensorflow_MeshProto empty_mesh(void) {
  return (tensorflow_MeshProto){.name = xrt_bytes_of("xla"), .use_xla_spmd = true};
}

static void add_axis(xrt_writer *writer, tensorflow_MeshProto *mesh, xrt_bytes name, int64_t size) {
  tensorflow_MeshDimensionProto axis = {name, size};
  xrt_writer_add(writer, &mesh->mesh_dimensions, XRT_ENCODE(writer, tensorflow_MeshDimensionProto, &axis));
}

static void add_device(xrt_writer *writer, tensorflow_MeshProto *mesh, xrt_bytes path, bool is_local) {
  int64_t position = (int64_t)mesh->global_devices.count;
  xrt_writer_add_number(writer, &mesh->global_device_ids, position);
  xrt_writer_add(writer, &mesh->global_devices, path);
  if (!is_local) return;
  xrt_writer_add_number(writer, &mesh->local_device_ids, position);
  xrt_writer_add(writer, &mesh->local_devices, path);
}

xrt_status xrt_describe_mesh(const xrt_program *program, const xrt_site *sites, size_t site_count,
                             uint32_t process, xrt_description **out_description, xrt_error *error) {
  XRT_WRITER(writer, out_description, error);
  XRT_REQUIRE(program, error);
  XRT_REQUIRE(sites, error);
  const xrt_placement *placement = xrt_program_get_placement(program);
  if (site_count != placement->rank_count) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "the program has %u ranks, but got %zu sites",
                    placement->rank_count, site_count);
  }
  uint32_t partitions = xrt_program_get_info(program)->partition_count;
  tensorflow_MeshProto mesh = empty_mesh();
  add_axis(&writer, &mesh, xrt_bytes_of("replica"), placement->rank_count / partitions);
  add_axis(&writer, &mesh, xrt_bytes_of("partition"), partitions);
  xrt_write_line(&writer, "Rank  Replica  Partition  Device id  Process  GPU  Machine");
  for (uint32_t rank = 0; rank < placement->rank_count; rank++) {
    const xrt_site *site = &sites[rank];
    add_device(&writer, &mesh, xrt_writer_device(&writer, site->process, site->ordinal),
               site->process == process);
    xrt_write_line(&writer, "%4u  %7u  %9u  %9" PRId64 "  %7u  %3d  %s", rank, rank / partitions,
                   rank % partitions, placement->device_ids[rank], site->process, site->ordinal,
                   site->machine ? site->machine : "");
  }
  return xrt_writer_finish(&writer, XRT_ENCODE(&writer, tensorflow_MeshProto, &mesh), out_description, error);
}

/* One array's layout, which is written out as it is built. */
typedef struct {
  xrt_writer *writer;
  const xrt_sharding *sharding;
  const xrt_placement *placement;
  tensorflow_LayoutProto proto;
  xrt_bytes *axes; /* That each dimension of the whole is split along; no data for none. */
} layout;

static void add_layout_axis(layout *self, xrt_bytes name, int64_t size) {
  tensorflow_MeshProto *mesh = &self->proto.mesh_config;
  xrt_write(self->writer, "%s%.*s=%" PRId64, mesh->mesh_dimensions.count ? ", " : "  mesh ",
            XRT_BYTES_ARGS(name), size);
  add_axis(self->writer, mesh, name, size);
}

static void add_rank(layout *self, uint32_t rank) {
  tensorflow_MeshProto *mesh = &self->proto.mesh_config;
  int64_t id = self->placement->device_ids[rank];
  size_t position = mesh->global_devices.count;
  if (position < MAX_DEVICES_IN_TEXT)
    xrt_write(self->writer, "%s%" PRId64, position ? "," : " on devices ", id);
  if (position == MAX_DEVICES_IN_TEXT) xrt_write(self->writer, ",...");
  add_device(self->writer, mesh, xrt_writer_device(self->writer, 0, id), true);
}

/* DTensor splits a dimension along at most one axis, and along all of it. */
static bool fits_named_mesh(const xrt_sharding *sharding, const xrt_program_info *program) {
  if (!sharding->mesh->axis_names || program->replica_count > 1) return false;
  for (size_t i = 0; i < sharding->split_count; i++) {
    const xrt_split *split = &sharding->splits[i];
    if (split->dimension == XRT_STACKED || split->size != sharding->mesh->axis_sizes[split->axis] ||
        split->size != sharding->tile_counts[split->dimension]) {
      return false;
    }
  }
  return true;
}

static void use_named_mesh(layout *self) {
  const xrt_sharding *sharding = self->sharding;
  const xrt_mesh *mesh = sharding->mesh;
  for (size_t axis = 0; axis < mesh->axis_count; axis++) {
    xrt_bytes name = xrt_writer_string(self->writer, "%s", mesh->axis_names[axis]);
    add_layout_axis(self, name, mesh->axis_sizes[axis]);
    for (size_t i = 0; i < sharding->split_count; i++) {
      if (sharding->splits[i].axis == axis) self->axes[sharding->splits[i].dimension] = name;
    }
  }
  for (uint32_t position = 0; position < sharding->rank_count; position++)
    add_rank(self, mesh->partitions[position]);
}

static int compare(const void *a, const void *b) {
  uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

/* Any sharding fits a mesh with an axis for each split dimension, and a last one for the tiles' copies. */
static void use_mesh_of_tiles(layout *self) {
  const xrt_sharding *sharding = self->sharding;
  for (size_t i = 0; i < sharding->whole->rank; i++) {
    if (sharding->tile_counts[i] == 1) continue;
    self->axes[i] = xrt_writer_string(self->writer, "dim%zu", i);
    add_layout_axis(self, self->axes[i], sharding->tile_counts[i]);
  }
  int64_t copies = (int64_t)(sharding->rank_count / sharding->tile_count);
  if (copies > 1) add_layout_axis(self, xrt_bytes_of("copies"), copies);
  uint64_t *order = xrt_writer_allocate(self->writer, sharding->rank_count, sizeof *order);
  if (!order) return;
  for (uint32_t rank = 0; rank < sharding->rank_count; rank++)
    order[rank] = (uint64_t)sharding->tiles[rank] << 32 | rank;
  qsort(order, sharding->rank_count, sizeof *order, compare);
  for (uint32_t i = 0; i < sharding->rank_count; i++) add_rank(self, (uint32_t)order[i]);
}

static void write_shape(xrt_writer *writer, const xrt_tensor_info *tensor) {
  xrt_write(writer, "%s[", xrt_type_name(tensor->type));
  for (size_t i = 0; i < tensor->rank; i++)
    xrt_write(writer, "%s%" PRId64, i ? "," : "", tensor->dimensions[i]);
  xrt_write(writer, "]");
}

static void lay_over_mesh(layout *self, const xrt_program_info *program) {
  xrt_writer *writer = self->writer;
  const xrt_sharding *sharding = self->sharding;
  self->proto.type = tensorflow_LayoutProto_LayoutType_STATIC;
  self->proto.mesh_config = empty_mesh();
  self->axes = xrt_writer_allocate(writer, sharding->whole->rank, sizeof *self->axes);
  if (!self->axes) return;
  xrt_write_line(writer, ":");
  (fits_named_mesh(sharding, program) ? use_named_mesh : use_mesh_of_tiles)(self);
  xrt_write_line(writer, "%s", "");
  xrt_write(writer, "  layout [");
  for (size_t i = 0; i < sharding->whole->rank; i++) {
    tensorflow_ShardingSpec spec = {self->axes[i].data ? self->axes[i] : xrt_bytes_of("unsharded")};
    xrt_write(writer, "%s%.*s", i ? ", " : "", XRT_BYTES_ARGS(spec.sharding_spec));
    xrt_writer_add(writer, &self->proto.sharding_specs, XRT_ENCODE(writer, tensorflow_ShardingSpec, &spec));
  }
  xrt_write(writer, "], each device holds ");
  write_shape(writer, sharding->part);
  xrt_write_line(writer, "%s", "");
}

static xrt_bytes describe_array(xrt_writer *writer, const xrt_program *program,
                                const xrt_sharding *sharding) {
  layout self = {writer, sharding, xrt_program_get_placement(program), {.has_mesh_config = true}};
  xrt_write(writer, "%s ", sharding->part->name);
  write_shape(writer, sharding->whole);
  if (sharding->rank_count > 1) {
    lay_over_mesh(&self, xrt_program_get_info(program));
  } else {
    xrt_write_line(writer, ": on device %" PRId64, self.placement->device_ids[0]);
    self.proto.type = tensorflow_LayoutProto_LayoutType_SINGLE_DEVICE;
    self.proto.mesh_config.single_device = xrt_writer_device(writer, 0, self.placement->device_ids[0]);
  }
  return XRT_ENCODE(writer, tensorflow_LayoutProto, &self.proto);
}

xrt_status xrt_describe_layouts(const xrt_program *program, xrt_description **out_description,
                                xrt_error *error) {
  XRT_WRITER(writer, out_description, error);
  XRT_REQUIRE(program, error);
  const xrt_program_info *info = xrt_program_get_info(program);
  tensorflow_LayoutList list = {0};
  for (size_t i = 0; i < info->input_count + info->output_count && !writer.has_failed; i++) {
    const xrt_sharding *sharding = i < info->input_count
                                       ? xrt_program_get_input_sharding(program, i)
                                       : xrt_program_get_output_sharding(program, i - info->input_count);
    xrt_writer_add(&writer, &list.layouts, describe_array(&writer, program, sharding));
  }
  return xrt_writer_finish(&writer, XRT_ENCODE(&writer, tensorflow_LayoutList, &list), out_description,
                           error);
}
