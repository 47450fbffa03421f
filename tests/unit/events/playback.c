#include "tests/unit/events/playback.h"

#include <inttypes.h>

#include "events/engine/engine.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/text.h"
#include "tests/unit/unit.h"

#define ORIGIN_NS (7 * NS_PER_S)
#define FIRST_ID 100
#define NAME_OFFSET 44

static const char *const tracepoints[] = { "irq/softirq_entry",	      "irq/softirq_exit",
					   "sched/sched_switch",      "irq/irq_handler_entry",
					   "irq/irq_handler_exit",    "task/task_newtask",
					   "task/task_rename",	      "cgroup/cgroup_attach_task",
					   "sched/sched_process_free" };
static const char *const filters[] = { NULL, "key == 0", "key != 0" };

/* Packed, so that most are not aligned. */
static const struct {
	const char *name;
	const char *type;
	unsigned offset;
	unsigned size;
} fields[] = {
	{ "s8", "signed char", 8, 1 },
	{ "u8", "unsigned char", 9, 1 },
	{ "s16", "short", 10, 2 },
	{ "u16", "unsigned short", 12, 2 },
	{ "s32", "int", 14, 4 },
	{ "u32", "unsigned int", 18, 4 },
	{ "s64", "long long", 22, 8 },
	{ "u64", "unsigned long long", 30, 8 },
	{ "key", "int", 38, 4 },
	{ "name", "__data_loc char[]", NAME_OFFSET, 4 },
	[AT_CPU] = { .name = "@cpu" },
	{ .name = "@tid" },
	{ .name = "@pid" },
	{ .name = "@comm" },
	{ .name = "@cgroup" },
};

/* What the events about threads call them. */
static const struct {
	const char *name;
	enum field_id field;
} aliases[] = { { "pid", KEY },	      { "comm", NAME },	      { "newcomm", NAME },
		{ "dst_path", NAME }, { "clone_flags", U64 }, { "dst_root", U8 } };

struct definition {
	struct counter counter;
	char id[2];
	char regex[64];
	char match[64];
	char group_by[32];
};

static void add_field(struct buffer *out, const char *name, enum field_id f)
{
	buffer_printf(out, "\tfield:%s %s;\toffset:%u;\tsize:%u;\tsigned:%d;\n", fields[f].type,
		      name, fields[f].offset, fields[f].size, field_is_signed(f));
}

static int read_format(void *context, const char *tracepoint, struct buffer *out, struct error *err)
{
	(void)context, (void)err;
	unsigned event = 0;
	while (event < ARRAY_SIZE(tracepoints) && strcmp(tracepoints[event], tracepoint) != 0)
		event++;
	if (event == ARRAY_SIZE(tracepoints))
		return -ENOENT;

	buffer_printf(out,
		      "name: %s\nID: %u\nformat:\n"
		      "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		      "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
		      strchr(tracepoint, '/') + 1, FIRST_ID + event + (event >= LOSS));
	for (enum field_id f = 0; f < NO_FIELD; f++)
		add_field(out, fields[f].name, f);
	for (size_t i = 0; event >= FORK && i < ARRAY_SIZE(aliases); i++)
		add_field(out, aliases[i].name, aliases[i].field);
	buffer_add_text(out, "\nprint fmt: \"key=%d s32=%d u64=%llu\", "
			     "REC->key, REC->s32, REC->u64\n");
	return 0;
}

static void define_regex(const struct entry *e, struct definition *d)
{
	static const char *const keys[] = { "[0-9]", "0", "[1-9]" };
	text_format(d->regex, sizeof(d->regex),
		    e->group_by[0] == KEY || e->group_by[1] == KEY ? "key=(%s) %s" : "key=%s %s",
		    keys[e->filter],
		    e->arg == S32   ? "s32=(-?[0-9]+)"
		    : e->arg == U64 ? ".*u64=([0-9]+)"
				    : "");
	d->counter.enable = tracepoints[e->event];
	d->counter.regex = d->regex;
}

static void define_span(const struct entry *e, struct definition *d)
{
	static const enum counter_repeat repeats[] = { REPEAT_NEST, REPEAT_FIRST, REPEAT_LAST };
	text_format(d->match, sizeof(d->match), "%s%s%s%s", e->match_cpu ? ",cpu" : "",
		    e->match_thread ? ",thread" : "", e->match_key ? ",key" : "",
		    e->match_name ? ",name" : "");
	size_t length = strlen(d->match);
	if (e->pair[0] != NO_FIELD)
		text_format(d->match + length, sizeof(d->match) - length, ",%s=%s",
			    fields[e->pair[0]].name, fields[e->pair[1]].name);
	d->counter.span_end = tracepoints[e->end];
	d->counter.span_end_filter = filters[e->end_filter];
	d->counter.span_match = d->match + 1;
	d->counter.span_repeat = repeats[e->repeat];
	d->counter.exclude_irqs = e->exclude_irqs;
}

static const char *key_name(const struct entry *e, size_t i)
{
	if (e->group_by[i] == NO_FIELD)
		return "";
	return e->kind == REGEX && e->group_by[i] == KEY ? "$1" : fields[e->group_by[i]].name;
}

static void define(const struct entry *e, size_t index, struct definition *d)
{
	static const enum counter_class classes[] = { COUNTER_INCIDENT, COUNTER_DELTA,
						      COUNTER_ABSOLUTE };
	*d = (struct definition){ .id = { (char)('0' + index) },
				  .counter = { .id = d->id,
					       .source = COUNTER_TRACE,
					       .class = classes[e->class],
					       .per_cpu = e->per_cpu,
					       .per_thread = e->proc,
					       .histogram = e->histogram,
					       .residency = e->residency,
					       .cpu_field = e->cpu_from_key ? "key" : NULL,
					       .max_groups = e->max_groups } };
	text_format(d->group_by, sizeof(d->group_by), "%s,%s", key_name(e, 0), key_name(e, 1));
	d->counter.group_by = e->group_by[0] == NO_FIELD ? NULL : d->group_by;
	if (e->kind == REGEX) {
		define_regex(e, d);
		return;
	}
	d->counter.tracepoint = tracepoints[e->event];
	d->counter.filter = filters[e->filter];
	d->counter.arg = fields[e->arg].name;
	if (e->kind == SPAN)
		define_span(e, d);
	d->counter.in_flight = e->in_flight && e->kind == SPAN;
	if (e->in_flight && e->kind == TRACEPOINT) {
		d->counter.level_down = tracepoints[e->end];
		d->counter.level_down_filter = filters[e->end_filter];
	}
}

/* The kernel's part: a ring has only its own events, under their filters. */
static bool reaches(const struct channel *channel, const struct step *step)
{
	for (size_t i = 0; i < channel->event_count; i++)
		for (enum filter filter = 0; filter < ARRAY_SIZE(filters); filter++)
			if (channel->events[i].format->id == FIRST_ID + step->event &&
			    text_equal(channel->events[i].filter, filters[filter]))
				return filter_passes(filter, step);
	return false;
}

static void feed_record(struct lane *lane, const struct step *step)
{
	uint8_t data[NAME_OFFSET + 4 + LONGEST_NAME] = { (uint8_t)(FIRST_ID + step->event) };
	uint32_t name_bytes = (uint32_t)strlen(step->name) + 1;
	uint32_t location = name_bytes << 16 | (NAME_OFFSET + 4);

	memcpy(data + RECORD_TID_OFFSET, &step->tid, sizeof(step->tid));
	for (enum field_id f = 0; f < NAME; f++)
		memcpy(data + fields[f].offset, &step->numbers[f], fields[f].size);
	memcpy(data + NAME_OFFSET, &location, sizeof(location));
	memcpy(data + NAME_OFFSET + 4, step->name, name_bytes);
	lane_record(lane, &(struct record){ .time_ns = ORIGIN_NS + step->time_ns,
					    .event_id = FIRST_ID + step->event,
					    .tid = step->tid,
					    .length = NAME_OFFSET + 4 + name_bytes,
					    .data = data });
}

static void feed_text(struct scenario *s, struct lane *lane, const struct step *step)
{
	uint64_t time_us = (ORIGIN_NS + step->time_ns) / NS_PER_US;
	char line[160];
	text_format(line, sizeof(line),
		    "            task-%-7d [%03u] %5" PRIu64 ".%06" PRIu64
		    ": %s: key=%d s32=%d u64=%" PRIu64 "\n",
		    (int)step->tid, step->cpu, time_us / 1000000, time_us % 1000000,
		    strchr(tracepoints[step->event], '/') + 1, (int)step->numbers[KEY],
		    (int)step->numbers[S32], step->numbers[U64]);

	size_t cut = scenario_pick(s, strlen(line));
	lane_text(lane, line, cut);
	lane_text(lane, line + cut, strlen(line) - cut);
}

/* Records of no counter's event, before and after it, pin the gap to one moment. */
static void feed_loss(struct lane *lane, bool counts, const struct step *step)
{
	feed_record(lane, step);
	lane_lost(lane, counts ? step->numbers[KEY] : 0);
	feed_record(lane, step);
}

/* Lane after lane, from any of them, so that later records often come before earlier ones. */
static void feed_round(struct scenario *s, struct engine *engine, size_t first, size_t last)
{
	size_t lane_count = engine_channel_count(engine) * s->cpu_count;
	size_t first_of_counters = engine_channel(engine, 0)->follows_threads;
	for (size_t i = 0, start = scenario_pick(s, lane_count); i < lane_count; i++) {
		size_t place = (start + i) % lane_count;
		unsigned cpu = (unsigned)(place % s->cpu_count);
		const struct channel *channel = engine_channel(engine, place / s->cpu_count);
		struct lane *lane = engine_lane(engine, channel->index, cpu);

		for (const struct step *step = s->steps + first; step <= s->steps + last; step++) {
			if (step->cpu != cpu)
				continue;
			if (step->event == LOSS && !channel->follows_threads)
				feed_loss(lane, channel->index == first_of_counters, step);
			else if (reaches(channel, step) && channel->form == CHANNEL_TEXT)
				feed_text(s, lane, step);
			else if (reaches(channel, step))
				feed_record(lane, step);
		}
		lane_text_paused(lane);
	}
}

static void play(struct scenario *s, struct engine *engine)
{
	static const uint64_t widths_ns[] = { 0, 0, 4 * NS_PER_MS, BINS_HOLD_NS };
	for (size_t first = 0; first < s->step_count;) {
		size_t last = first + scenario_pick(s, 60);
		if (last >= s->step_count)
			last = s->step_count - 1;
		feed_round(s, engine, first, last);
		engine_flush(engine,
			     ORIGIN_NS +
				     s->steps[first + scenario_pick(s, last - first + 1)].time_ns);
		if (s->unsteady)
			engine_coarsen(engine, widths_ns[scenario_pick(s, ARRAY_SIZE(widths_ns))]);
		first = last + 1;
	}
	engine_finish(engine, ORIGIN_NS + s->end_ns);
}

static int allow_threads(bool with_cgroups, struct error *err)
{
	(void)with_cgroups, (void)err;
	return 0;
}

static bool look_up(int32_t tid, int32_t *pid, char name[THREAD_NAME_BYTES], struct buffer *cgroup)
{
	*pid = tid;
	if (cgroup)
		buffer_add_text(cgroup, "/");
	return text_format(name, THREAD_NAME_BYTES, "first");
}

static bool is_domain(const char *cgroup)
{
	(void)cgroup;
	return true;
}

void playback_run(struct scenario *s, struct sink sink)
{
	static const struct thread_source threads = { allow_threads, look_up, is_domain };
	struct definition definitions[MOST_ENTRIES];
	struct engine *engine = NULL;
	struct engine_config config = { .cpu_count = s->cpu_count,
					.resolution_ns = s->resolution_ns,
					.bin_levels = s->bin_levels,
					.preempt_rt = s->preempt_rt,
					.sink = sink,
					.threads = &threads };
	assert_int_equal(formats_open(&config.formats,
				      &(struct format_source){ .read_format = read_format }, NULL),
			 0);
	assert_int_equal(engine_open(&engine, &config, NULL), 0);

	for (size_t i = 0; i < s->entry_count; i++) {
		struct error err;
		define(&s->entries[i], i, &definitions[i]);
		if (engine_add(engine, &definitions[i].counter, &(struct engine_route){ 0 }, NULL,
			       &err) < 0)
			fail_msg("%s", err.text);
	}
	assert_int_equal(engine_start(engine, ORIGIN_NS, NULL), 0);
	play(s, engine);
	engine_close(engine);
	formats_close(config.formats);
}
