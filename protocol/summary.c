#include "protocol/summary.h"

#include <string.h>

/* Mixed line endings, by which a host sees that something on the way has translated them. */
#define CANARY "1\n2\r\n3\r4\n\r5"
#define FIRST_PROTOCOL_WITH_FOUR_CLOCKS 910

void summary_write(struct buffer *out, unsigned protocol, const struct summary_clocks *clocks,
		   const struct summary_attribute *attributes, size_t attribute_count)
{
	pack_i32(out, FRAME_SUMMARY);
	pack_i32(out, SUMMARY_CLOCKS);
	pack_string(out, CANARY);
	pack_u64(out, clocks->realtime_ns);
	pack_u64(out, clocks->boottime_ns);
	pack_u64(out, clocks->origin_ns);
	if (protocol >= FIRST_PROTOCOL_WITH_FOUR_CLOCKS)
		pack_u64(out, clocks->monotonic_ns);
	for (size_t i = 0; i < attribute_count; i++) {
		pack_string(out, attributes[i].name);
		pack_string(out, attributes[i].value);
	}
	pack_string(out, "");
}

void summary_write_core_name(struct buffer *out, uint32_t core, uint32_t cpuid, const char *name)
{
	pack_i32(out, FRAME_SUMMARY);
	pack_i32(out, SUMMARY_CORE_NAME);
	pack_u32(out, core);
	pack_u32(out, cpuid);
	pack_string(out, name);
}

bool summary_next_attribute(struct cursor *attributes, struct frame_text *name,
			    struct frame_text *value)
{
	*name = frame_unpack_text(attributes);
	if (!name->length)
		return false;
	*value = frame_unpack_text(attributes);
	return !attributes->failed;
}

static void read_clocks(struct cursor *c, unsigned protocol, struct summary_message *out)
{
	struct frame_text canary = frame_unpack_text(c);
	if (canary.length != strlen(CANARY) || memcmp(canary.bytes, CANARY, canary.length) != 0)
		cursor_fail(c);

	out->kind = SUMMARY_CLOCKS;
	out->clocks.realtime_ns = unpack_u64(c);
	out->clocks.boottime_ns = unpack_u64(c);
	out->clocks.origin_ns = unpack_u64(c);
	if (protocol >= FIRST_PROTOCOL_WITH_FOUR_CLOCKS)
		out->clocks.monotonic_ns = unpack_u64(c);

	out->attributes = *c;
	struct frame_text name, value;
	while (summary_next_attribute(c, &name, &value))
		continue;
	out->attributes.end = c->next;
}

int summary_read(struct cursor *c, unsigned protocol, struct summary_message *out)
{
	if (!cursor_left(c))
		return frame_result(c, 0);

	*out = (struct summary_message){ 0 };
	switch (unpack_i32(c)) {
	case SUMMARY_CLOCKS:
		read_clocks(c, protocol, out);
		break;
	case SUMMARY_CORE_NAME:
		out->kind = SUMMARY_CORE_NAME;
		out->core = frame_unpack_cpu(c);
		out->cpuid = unpack_u32(c);
		out->name = frame_unpack_text(c);
		break;
	default:
		cursor_fail(c);
	}
	return frame_result(c, 1);
}
