#include "protocol/documents/captured.h"

#include <inttypes.h>

#include "protocol/documents/session.h"
#include "protocol/wire.h"
#include "support/text.h"
#include "support/xml/writer.h"

/* The release of Arm's daemon whose captures ours are shaped like. */
#define PRODUCT "972"
#define NORMAL_GPU_RATE_HZ 2003U

static int read_target(struct captured *c, const struct xml_element *e, struct error *err)
{
	uint64_t rate = 0;
	uint64_t cores = 0;
	uint64_t cpuid = 0;
	int rc = xml_get_u64(e, "sample_rate", UINT32_MAX, &rate, err);
	if (rc == 0)
		rc = xml_get_u64(e, "cores", CAPTURED_LIMIT_CORES, &cores, err);
	if (rc == 0)
		rc = xml_get_u64(e, "cpuid", UINT32_MAX, &cpuid, err);
	if (rc == 0)
		rc = xml_get_bool(e, "supports_live", &c->supports_live, err);
	if (rc == 0)
		rc = xml_get_bool(e, "local_capture", &c->local_capture, err);
	if (rc == 0)
		rc = xml_get_bool(e, "off_cpu_profiling", &c->off_cpu, err);
	c->sample_rate_hz = (unsigned)rate;
	c->cores = (unsigned)cores;
	c->cpuid = (uint32_t)cpuid;
	c->target_name = xml_get_or_empty(e, "name");
	c->build_id = xml_get_or_empty(e, "gatord_build_id");
	return rc;
}

static int read_counter(struct captured_counter *counter, const struct xml_element *e,
			struct error *err)
{
	uint64_t key = 0;
	int rc = xml_get_u64(e, "key", INT32_MAX, &key, err);
	if (rc == 0)
		rc = xml_get_u64(e, "event", UINT64_MAX, &counter->event, err);
	if (rc == 0)
		rc = xml_get_u64(e, "count", UINT64_MAX, &counter->count, err);
	counter->key = (int32_t)key;
	counter->type = xml_get(e, "type");
	counter->has_event = xml_get(e, "event") != NULL;
	return rc;
}

static int read_counters(struct captured *c, const struct xml_element *list, struct error *err)
{
	struct captured_counter *counters =
		arena_alloc(&c->arena, xml_count(list, "counter"), sizeof(*counters));
	if (!counters)
		return error_no_memory(err);

	c->counters = counters;
	xml_for_each(e, list, "counter") {
		int rc = xml_get(e, "type") ? read_counter(&counters[c->counter_count++], e, err)
					    : 0;
		if (rc < 0)
			return rc;
	}
	return 0;
}

int captured_read(struct captured *c, const char *name, const void *bytes, size_t length,
		  struct error *err)
{
	*c = (struct captured){ .build_id = "", .target_name = "" };
	const struct xml_element *root;
	int rc = xml_parse_as(&root, &c->arena, "captured", name, bytes, length, err);
	if (rc < 0)
		return rc;

	const char *backtraces = xml_get(root, "backtrace_processing");
	c->call_stacks = backtraces && !text_equal(backtraces, "none");
	c->process_name = xml_get(xml_find(root->children, "process"), "process_name");
	c->templates = xml_find(root->children, "templates");

	uint64_t protocol = 0;
	rc = xml_get_u64(root, "protocol", UINT32_MAX, &protocol, err);
	c->protocol = (unsigned)protocol;
	c->is_published = protocol <= WIRE_PROTOCOL_PUBLISHED || !xml_get(root, "type");
	if (rc == 0)
		rc = xml_get_u64(root, "created", INT64_MAX, &c->created_s, err);
	if (rc == 0)
		rc = read_target(c, xml_find(root->children, "target"), err);
	const struct xml_element *counters = xml_find(root->children, "counters");
	return rc == 0 && counters ? read_counters(c, counters, err) : rc;
}

static void write_target(const struct captured *c, struct xml_writer *w)
{
	bool current = !c->is_published;
	bool normal_rate = c->sample_rate_hz == session_rate_hz(SESSION_RATE_NORMAL);
	xml_open(w, "target");
	xml_putf(w, "sample_rate", "%u", c->sample_rate_hz);
	if (current)
		xml_putf(w, "sample_rate_gpu", "%u",
			 normal_rate ? NORMAL_GPU_RATE_HZ : c->sample_rate_hz);
	xml_put(w, "name", c->target_name);
	xml_putf(w, "cores", "%u", c->cores);
	if (current) {
		xml_put(w, "gpu_cores", "0");
		/* No source of Arm's went into this daemon, so it claims no hash of any. */
		xml_put(w, "gatord_src_md5sum", "00000000000000000000000000000000");
		xml_put(w, "gatord_build_id", c->build_id);
	}
	xml_putf(w, "cpuid", "0x%" PRIx32, c->cpuid);
	if (c->supports_live)
		xml_put_bool(w, "supports_live", true);
	if (current && c->local_capture)
		xml_put_bool(w, "local_capture", true);
	if (current && c->off_cpu)
		xml_put_bool(w, "off_cpu_profiling", true);
	if (current)
		xml_put(w, "os", "linux");
	xml_close(w, "target");
}

static void write_counters(const struct captured *c, struct xml_writer *w)
{
	xml_open(w, "counters");
	for (size_t i = 0; i < c->counter_count; i++) {
		const struct captured_counter *counter = &c->counters[i];
		xml_open(w, "counter");
		xml_putf(w, "key", "0x%" PRIx32, (uint32_t)counter->key);
		xml_put(w, "type", counter->type);
		if (counter->has_event)
			xml_putf(w, "event", "0x%" PRIx64, counter->event);
		if (counter->count)
			xml_putf(w, "count", "%" PRIu64, counter->count);
		xml_close(w, "counter");
	}
	xml_close(w, "counters");
}

static void write_templates(const struct xml_element *parent, struct xml_writer *w)
{
	if (!parent || !xml_find(parent->children, "template"))
		return;
	xml_open(w, "templates");
	xml_for_each(e, parent, "template")
		xml_put_element(w, e);
	xml_close(w, "templates");
}

void captured_write(const struct captured *c, struct buffer *out)
{
	bool current = !c->is_published;
	struct xml_writer w = { .out = out };
	xml_declare(&w);
	xml_open(&w, "captured");
	xml_put(&w, "version", "1");
	xml_put(&w, "backtrace_processing", current && c->call_stacks ? "perf" : "none");
	if (current)
		xml_put(&w, "type", "Perf");
	xml_putf(&w, "protocol", "%u", c->protocol);
	if (current) {
		xml_put(&w, "product", PRODUCT);
		xml_put(&w, "product_tag", "main");
	}
	if (c->created_s)
		xml_putf(&w, "created", "%" PRIu64, c->created_s);
	if (current && c->process_name) {
		xml_open(&w, "process");
		xml_put(&w, "process_name", c->process_name);
		xml_put(&w, "activity_arguments", "");
		xml_close(&w, "process");
	}
	write_target(c, &w);
	write_counters(c, &w);
	if (current)
		write_templates(c->templates, &w);
	xml_close(&w, "captured");
}

void captured_free(struct captured *c)
{
	arena_free(&c->arena);
	*c = (struct captured){ 0 };
}
