/* A program as JSON. The keys follow the fields in xrt.h. */
#include "frontends/cli/base/json.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/execution/signature.h"
#include "frontends/cli/inspect/views.h"

static json_t *index_json(int64_t index) {
  return index < 0 ? json_null() : json_integer(index);
}

static json_t *tensors_json(signature tensors) {
  json_t *list = allocated(json_array());
  for (size_t i = 0; i < tensors.count; i++) {
    const xrt_tensor_info *tensor = tensors.tensors[i];
    json_t *entry = allocated(json_object());
    set_json(entry, "name", text_json(tensor->name));
    set_json(entry, "type", text_json(xrt_type_name(tensor->type)));
    set_json(entry, "shape", numbers_json(tensor->dimensions, tensor->rank));
    set_json(entry, "minor_to_major", numbers_json(tensor->minor_to_major, tensor->rank));
    set_json(entry, "element_bits", count_json(tensor->element_bits));
    set_json(entry, "bytes", count_json(tensor->size));
    set_json(entry, "alignment", count_json(tensor->alignment));
    set_json(entry, "memory", text_json(tensor->memory == XRT_MEMORY_PINNED_HOST ? "pinned_host" : "device"));
    set_json(entry, "alias", index_json(tensor->alias));
    append_json(list, entry);
  }
  return list;
}

static json_t *memory_json(const xrt_program_info *info) {
  json_t *memory = allocated(json_object());
  set_json(memory, "input_bytes", count_json(info->input_bytes));
  set_json(memory, "output_bytes", count_json(info->output_bytes));
  set_json(memory, "constant_bytes", count_json(info->constant_bytes));
  set_json(memory, "weight_bytes", count_json(info->weight_bytes));
  set_json(memory, "temporary_bytes", count_json(info->temporary_bytes));
  set_json(memory, "rewritten_weight_bytes", count_json(info->rewritten_weight_bytes));
  set_json(memory, "rewritten_temporary_bytes", count_json(info->rewritten_temporary_bytes));
  return memory;
}

static json_t *passes_json(const xrt_program *program) {
  json_t *list = allocated(json_array());
  const xrt_pass_info *pass;
  for (size_t i = 0; (pass = xrt_program_get_pass(program, i)); i++) {
    json_t *entry = allocated(json_object());
    set_json(entry, "name", text_json(pass->name));
    set_json(entry, "summary", text_json(pass->summary));
    set_json(entry, "operations", count_json(pass->operations));
    set_json(entry, "bytes", count_json(pass->bytes));
    append_json(list, entry);
  }
  return list;
}

static json_t *thunk_json(const xrt_thunk_info *thunk) {
  json_t *entry = allocated(json_object()), *dependencies = allocated(json_array());
  for (size_t i = 0; i < thunk->dependency_count; i++)
    append_json(dependencies, count_json(thunk->dependencies[i]));
  set_json(entry, "kind", text_json(thunk->kind));
  set_json(entry, "annotation", text_json(thunk->annotation));
  set_json(entry, "detail", text_json(thunk->detail));
  set_json(entry, "id", json_integer(thunk->id));
  set_json(entry, "parent", index_json(thunk->parent));
  set_json(entry, "branch", count_json(thunk->branch));
  set_json(entry, "dependencies", dependencies);
  set_json(entry, "host_reason", text_json(thunk->host_reason));
  set_json(entry, "graph_reason", text_json(thunk->graph_reason));
  set_json(entry, "rewrite", text_json(thunk->rewrite));
  return entry;
}

bool print_program_json(const xrt_program *program) {
  const xrt_program_info *info = xrt_program_get_info(program);
  json_t *root = allocated(json_object()), *libraries = allocated(json_array()),
         *thunks = allocated(json_array());
  for (size_t i = 0; i < info->library_count; i++) append_json(libraries, text_json(info->libraries[i]));
  for (size_t i = 0; i < info->thunk_count; i++)
    append_json(thunks, thunk_json(xrt_program_get_thunk(program, i)));
  set_json(root, "name", text_json(info->name));
  set_json(root, "target", text_json(info->target));
  set_json(root, "replicas", count_json(info->replica_count));
  set_json(root, "partitions", count_json(info->partition_count));
  set_json(root, "libraries", libraries);
  set_json(root, "missing", text_json(info->missing));
  set_json(root, "memory", memory_json(info));
  set_json(root, "inputs", tensors_json(input_signature(program)));
  set_json(root, "outputs", tensors_json(output_signature(program)));
  set_json(root, "passes", passes_json(program));
  set_json(root, "thunks", thunks);
  print_json(root);
  return true;
}
