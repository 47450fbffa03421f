#include "tests/unit/events/rig.h"

#include <stdlib.h>

#include "support/text.h"
#include "tests/unit/unit.h"

#define FIELD(declaration, offset, size, sign) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #sign ";\n"
#define SMALL FIELD("int small", 8, 4, 1)
#define NAME FIELD("__data_loc char[] name", 12, 4, 0)
#define BIG FIELD("u64 big", 16, 8, 0)
#define VEC FIELD("unsigned int vec", 8, 4, 0)
#define PRINT(format) "\nprint fmt: " format "\n"
#define PLAIN SMALL NAME BIG PRINT("\"small=%d name=%s\", REC->small, __get_str(name)")
#define SOFTIRQ VEC PRINT("\"%s\", __print_symbolic(REC->vec, { 1, \"TIMER\" }, { 3, \"NET_RX\" })")
#define NO_PRINT PRINT("\"\"")

enum {
	ANY,
	X86,
	ARM
};

static const struct {
	const char *tracepoint;
	int arch;
	const char *body;
} kernel[] = {
	{ "test/value", ANY, PLAIN },
	{ "test/begin", ANY, PLAIN },
	{ "test/end", ANY, PLAIN },
	{ "test/odd", ANY, FIELD("int small", 8, 4, 1) "\nprint fmt: \"%d\", ({ what ? })(\n" },
	{ "test/hex", ANY,
	  SMALL NAME PRINT("\"%s\", __print_hex(__get_dynamic_array(name), REC->small)") },
	{ "twin/value", ANY, PLAIN },
	{ "probe/call", ANY, FIELD("u64 sp", 16, 8, 0) NO_PRINT },
	{ "probe/return", ANY, FIELD("u64 sp", 16, 8, 0) NO_PRINT },
	{ "probe/go", ANY,
	  FIELD("u32 role", 8, 4, 0) FIELD("u64 sp", 16, 8, 0) FIELD("u64 goroutine", 24, 8, 0)
		  FIELD("u64 stack_top", 32, 8, 0) NO_PRINT },
	{ "irq/softirq_entry", ANY, SOFTIRQ },
	{ "irq/softirq_exit", ANY, SOFTIRQ },
	{ "irq/irq_handler_entry", ANY, PLAIN },
	{ "irq/irq_handler_exit", ANY, PLAIN },
	{ "sched/sched_switch", ANY, PLAIN },
	{ "power/cpu_idle", ANY, FIELD("u32 state", 8, 4, 0) NO_PRINT },
	{ "irq_vectors/local_timer_entry", X86, PLAIN },
	{ "irq_vectors/local_timer_exit", X86, PLAIN },
	{ "irq_vectors/reschedule_entry", X86, PLAIN },
	{ "irq_vectors/call_function_single_entry", X86, PLAIN },
	{ "ipi/ipi_send_cpu", X86,
	  FIELD("unsigned int cpu", 8, 4, 0) FIELD("void * callback", 16, 8, 0) NO_PRINT },
	{ "ipi/ipi_send_cpumask", X86,
	  FIELD("__data_loc cpumask_t cpumask", 12, 4, 0) FIELD("void * callback", 16, 8, 0)
		  NO_PRINT },
	{ "ipi/ipi_raise", ARM,
	  FIELD("__data_loc unsigned long[] target_cpus", 12, 4, 0)
		  FIELD("const char * reason", 16, 8, 0) NO_PRINT },
	{ "ipi/ipi_entry", ARM, FIELD("const char * reason", 16, 8, 0) NO_PRINT },
};

static bool has(const struct rig *r, size_t i)
{
	return kernel[i].arch == ANY || kernel[i].arch == (r->arm ? ARM : X86);
}

static int read_format(void *context, const char *tracepoint, struct buffer *out, struct error *err)
{
	(void)err;
	for (size_t i = 0; i < ARRAY_SIZE(kernel); i++) {
		if (!has(context, i) || strcmp(kernel[i].tracepoint, tracepoint) != 0)
			continue;
		buffer_printf(out, "name: %s\nID: %zu\nformat:\n%s%s\n%s",
			      strchr(tracepoint, '/') + 1, i + 100,
			      FIELD("unsigned short common_type", 0, 2, 0),
			      FIELD("int common_pid", 4, 4, 1), kernel[i].body);
		return 0;
	}
	return -ENOENT;
}

static int read_strings(void *context, struct buffer *out, struct error *err)
{
	(void)context, (void)err;
	buffer_add_text(out, "0xffffa00000000010 : \"Rescheduling interrupts\"\n"
			     "0xffffa00000000020 : \"Function call interrupts\"\n");
	return 0;
}

static void list(void *context, const char *group, void (*visit)(void *, const char *),
		 void *argument)
{
	(void)group;
	for (size_t i = 0; i < ARRAY_SIZE(kernel); i++)
		if (has(context, i))
			visit(argument, kernel[i].tracepoint);
}

static void on_series(void *context, const struct series *series)
{
	struct rig *r = context;
	assert_int_equal(series->id, r->series.count);
	assert_true(array_push(&r->series, *series));
}

/* Every test thus checks the promises of sink.h: announced first, and in time order. */
static void keep(struct rig *r, struct rig_output output)
{
	assert_true(output.series < r->series.count);
	assert_true(output.time_ns >= r->progress_ns);
	if (r->outputs.count)
		assert_true(output.time_ns >= r->outputs.items[r->outputs.count - 1].time_ns);
	assert_true(array_push(&r->outputs, output));
}

static void on_sample(void *context, const struct sample *s)
{
	keep(context,
	     (struct rig_output){ s->time_ns, s->series, s->cpu, NO_CPU, s->tid, s->value, 1 });
}

static void on_timing(void *context, const struct timing *t)
{
	keep(context, (struct rig_output){ t->time_ns, t->series, t->cpu, t->from_cpu, t->tid,
					   (int64_t)t->durations->sum_ns, t->durations->count });
}

static void on_hit(void *context, const struct hit *h)
{
	struct rig_record record;
	assert_int_equal(h->length, sizeof(record));
	memcpy(&record, h->data, sizeof(record));
	keep(context,
	     (struct rig_output){ h->time_ns, h->series, h->cpu, NO_CPU, h->tid, record.small, 1 });
}

static void on_notice(void *context, const struct notice *notice)
{
	struct rig *r = context;
	assert_true(array_push(&r->notices, *notice));
}

static void on_progress(void *context, uint64_t time_ns)
{
	((struct rig *)context)->progress_ns = time_ns;
}

static uint64_t symbol_address(void *context, const char *name)
{
	(void)context, (void)name;
	return 0xca11;
}

void rig_open_with(struct rig *r, struct engine_config config, bool arm)
{
	static const struct sink_ops ops = { .series = on_series,
					     .sample = on_sample,
					     .timing = on_timing,
					     .hit = on_hit,
					     .notice = on_notice,
					     .progress = on_progress };
	struct format_source source = { r, read_format, read_strings, list };

	*r = (struct rig){ .arm = arm };
	assert_int_equal(formats_open(&r->formats, &source, NULL), 0);

	config.formats = r->formats;
	config.sink = (struct sink){ &ops, r };
	config.symbol_address = symbol_address;
	assert_int_equal(engine_open(&r->engine, &config, NULL), 0);
}

void rig_open(struct rig *r, unsigned cpu_count, uint64_t resolution_ns, bool arm)
{
	struct engine_config config = { .cpu_count = cpu_count, .resolution_ns = resolution_ns };
	rig_open_with(r, config, arm);
}

void rig_close(struct rig *r)
{
	engine_close(r->engine);
	formats_close(r->formats);
	free(r->series.items);
	free(r->outputs.items);
	free(r->notices.items);
}

size_t rig_add(struct rig *r, const struct counter *counter)
{
	struct engine_route route = { .entry = "probe/call", .exit = "probe/return" };
	struct error err;
	size_t channel = 0;
	if (engine_add(r->engine, counter, &route, &channel, &err) < 0)
		fail_msg("%s", err.text);
	return channel;
}

void rig_start(struct rig *r)
{
	assert_int_equal(engine_start(r->engine, RIG_ORIGIN_NS, NULL), 0);
}

void rig_fire(struct rig *r, size_t channel, const char *tracepoint, unsigned cpu, uint64_t time_ns,
	      struct rig_record record)
{
	const struct format *format = NULL;
	assert_int_equal(formats_find(r->formats, tracepoint, &format, NULL), 0);

	record.id = (uint16_t)format->id;
	record.where = (uint32_t)(sizeof(record.text) << 16 | offsetof(struct rig_record, text));
	lane_record(engine_lane(r->engine, channel, cpu),
		    &(struct record){ .time_ns = RIG_ORIGIN_NS + time_ns,
				      .event_id = format->id,
				      .tid = record.tid,
				      .length = sizeof(record),
				      .data = (const uint8_t *)&record });
}

void rig_flush(struct rig *r, uint64_t time_ns)
{
	engine_flush(r->engine, RIG_ORIGIN_NS + time_ns);
}

void rig_finish(struct rig *r, uint64_t time_ns)
{
	engine_finish(r->engine, RIG_ORIGIN_NS + time_ns);
}

struct rig_output rig_total(const struct rig *r, const char *counter, const char *group,
			    const char *part)
{
	struct rig_output total = { 0 };
	for (size_t i = 0; i < r->outputs.count; i++) {
		const struct rig_output *output = &r->outputs.items[i];
		const struct series *series = &r->series.items[output->series];
		if ((counter && !text_equal(series->counter, counter)) ||
		    !text_equal(series->group, group) || !text_equal(series->part, part))
			continue;
		total.value += output->value;
		total.count += output->count;
	}
	return total;
}

uint64_t rig_noticed(const struct rig *r, enum notice_kind kind)
{
	uint64_t count = 0;
	for (size_t i = 0; i < r->notices.count; i++)
		if (r->notices.items[i].kind == kind)
			count += r->notices.items[i].count;
	return count;
}
