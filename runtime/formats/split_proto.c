#include "runtime/formats/split_proto.h"

#include "runtime/formats/damage.h"
#include "runtime/formats/wire.h"

enum { MANIFEST_NAME = 1, MANIFEST_ENTRY = 2 };
enum { ENTRY_MERGE = 2, ENTRY_OVERRIDE = 3 };
enum { OVERRIDE_PATH = 1, PATH_FIELD_NUMBER = 1 };

static xrt_status apply_override(xrt_bytes override, xrt_bytes record, xrt_split_proto *proto,
                                 xrt_error *error) {
  size_t depth = 0;
  xrt_wire_field number = {0};
  for (xrt_wire_field field; xrt_wire_take_field(&override, &field);) {
    if (field.number != OVERRIDE_PATH) continue;
    if (depth++ == 0) (void)xrt_wire_find(field.bytes, PATH_FIELD_NUMBER, PB_WT_VARINT, &number);
  }
  if (depth != 1 || number.value >= XRT_SPLIT_FIELD_LIMIT) {
    return xrt_fail(
        error, XRT_UNSUPPORTED,
        "the file stores %sfield %llu in a record of its own, which this xrt cannot read; update xrt",
        depth > 1 ? "a part of " : "", (unsigned long long)number.value);
  }
  proto->fields[number.value] = record;
  proto->field_mask |= 1U << number.value;
  return XRT_OK;
}

xrt_status xrt_split_proto_read(xrt_bytes bytes, xrt_expansion *expansion, xrt_split_proto *out_proto,
                                xrt_error *error) {
  xrt_records records;
  XRT_TRY(xrt_riegeli_read(bytes, expansion, &records, error));
  if (!records.count) return xrt_fail_truncated(error, "a split proto, before the manifest");
  xrt_bytes manifest = records.items[0];
  /* The parts overwrite the records that have been read. */
  *out_proto = (xrt_split_proto){.message_name = xrt_wire_find_bytes(manifest, MANIFEST_NAME),
                                 .parts = {.items = records.items}};
  size_t next = 1;
  for (xrt_wire_field entry, kind; xrt_wire_take_field(&manifest, &entry);) {
    if (entry.number != MANIFEST_ENTRY) continue;
    if (next == records.count) return xrt_fail_truncated(error, "a split proto, before the last record");
    xrt_bytes record = records.items[next++];
    if (xrt_wire_find(entry.bytes, ENTRY_OVERRIDE, PB_WT_STRING, &kind)) {
      XRT_TRY(apply_override(kind.bytes, record, out_proto, error));
    } else if (xrt_wire_find(entry.bytes, ENTRY_MERGE, PB_WT_STRING, &kind)) {
      out_proto->parts.items[out_proto->parts.count++] = record;
    }
  }
  if (manifest.size || next != records.count) {
    return xrt_fail(error, XRT_MALFORMED,
                    "this is a Riegeli file, but its records are not an XLA split proto");
  }
  return XRT_OK;
}
