#include "daemon/capture/encoder.h"

#include <stdlib.h>

#include "daemon/capture/plain.h"
#include "protocol/extension.h"
#include "support/map.h"

#define FRAME_BYTES (64 * 1024)

/* Where one series goes. */
struct outlet {
	struct plain_key *key; /* or NULL */
	bool in_extension;
};

struct encoder {
	const struct source_env *env;
	struct plain plain;
	struct extension_writer extension;
	struct map keys;	      /* a plain key's number, to its index in plain.keys */
	ARRAY(struct outlet) outlets; /* by series */
	bool failed;
};

static void send_frame(struct encoder *e, struct buffer *frame)
{
	if (frame->failed)
		e->failed = true;
	else if (frame->length)
		outbox_put(e->env->outbox, frame->data, frame->length);
	buffer_clear(frame);
}

/* The extension frame goes first, as it may hold the routes of the plain values. */
static void send_frames(struct encoder *e)
{
	send_frame(e, &e->extension.frame);
	send_frame(e, &e->plain.writer.frame);
}

static void send_if_large(struct encoder *e)
{
	if (e->extension.frame.length + e->plain.writer.frame.length >= FRAME_BYTES)
		send_frames(e);
}

static bool is_extended(const struct encoder *e)
{
	return e->env->settings->extended;
}

static struct plain_key *plain_key_for(struct encoder *e, int32_t key,
				       const struct counter *counter)
{
	const uint64_t *index = map_find(&e->keys, (uint64_t)key);
	if (index && *index < e->plain.keys.count)
		return e->plain.keys.items[*index];
	if (!key)
		return NULL;

	struct plain_key *added = plain_add_key(&e->plain, (uint32_t)key, counter);
	if (!added || !map_put(&e->keys, (uint64_t)key, e->plain.keys.count - 1))
		e->failed = true;
	return added;
}

static const struct selected *selected_for(const struct selection *selection, const char *counter)
{
	for (size_t i = 0; i < selection->count; i++)
		if (strcmp(selection->items[i].counter->id, counter) == 0)
			return &selection->items[i];
	return NULL;
}

static int32_t key_of_group(const struct selected *selected, const char *group)
{
	int32_t other = 0;
	for (size_t i = 0; i < selected->group_count; i++) {
		if (strcmp(selected->groups[i].group, group) == 0)
			return selected->groups[i].key;
		if (strcmp(selected->groups[i].group, OTHER_GROUP) == 0)
			other = selected->groups[i].key;
	}
	return other;
}

static struct outlet route(struct encoder *e, const struct series *series)
{
	static const struct counter lost_events = { .class = COUNTER_INCIDENT, .per_cpu = true };
	const struct selection *selection = e->env->selection;
	struct selected lost = { .counter = &lost_events, .key = selection->lost_events_key };
	const struct selected *selected =
		series->id == ENGINE_LOST_SERIES ? &lost : selected_for(selection, series->counter);

	struct outlet to = { .in_extension = is_extended(e) };
	if (!selected || *series->part ||
	    (selected != &lost && perf_system_carries(e->env, selected)))
		return to;
	if (*series->group) {
		to.key = plain_key_for(e, key_of_group(selected, series->group), selected->counter);
		return to;
	}

	to.key = plain_key_for(e, selected->key, selected->counter);
	if (to.key && is_extended(e)) {
		to.in_extension = !selected->counter->per_cpu || series->kind == SERIES_TIMING;
		extension_write_route(&e->extension, (uint32_t)selected->key,
				      to.in_extension ? ROUTE_IGNORE : series->id);
	}
	return to;
}

static void on_series(void *context, const struct series *series)
{
	struct encoder *e = context;
	if (is_extended(e))
		extension_write_series(&e->extension, series);
	if (series->id != e->outlets.count || !array_push(&e->outlets, route(e, series)))
		e->failed = true;
}

static struct outlet outlet_of(const struct encoder *e, uint32_t series)
{
	return series < e->outlets.count ? e->outlets.items[series] : (struct outlet){ 0 };
}

static void on_sample(void *context, const struct sample *sample)
{
	struct encoder *e = context;
	struct outlet to = outlet_of(e, sample->series);

	if (to.key)
		plain_add(&e->plain, to.key, sample->time_ns, sample->cpu, sample->tid,
			  sample->value);
	if (to.in_extension)
		extension_write_sample(&e->extension, sample);
	send_if_large(e);
}

static void on_timing(void *context, const struct timing *timing)
{
	struct encoder *e = context;
	struct outlet to = outlet_of(e, timing->series);

	if (to.key)
		plain_add(&e->plain, to.key, timing->time_ns, timing->cpu, timing->tid,
			  (int64_t)timing->durations->sum_ns);
	if (to.in_extension)
		extension_write_timing(&e->extension, timing);
	send_if_large(e);
}

static void on_hit(void *context, const struct hit *hit)
{
	struct encoder *e = context;
	if (outlet_of(e, hit->series).in_extension)
		extension_write_hit(&e->extension, hit);
	send_if_large(e);
}

static void on_fact(void *context, const char *name, const char *text)
{
	struct encoder *e = context;
	if (!is_extended(e))
		return;

	/* Facts can be large, and must not pass for a sign that the host is slow. */
	struct extension_writer writer = { 0 };
	extension_write_fact(&writer, name, text);
	if (writer.frame.failed)
		e->failed = true;
	else
		outbox_describe(e->env->outbox, writer.frame.data, writer.frame.length);
	buffer_free(&writer.frame);
}

static void on_notice(void *context, const struct notice *notice)
{
	struct encoder *e = context;
	if (is_extended(e))
		extension_write_notice(&e->extension, notice);
}

static void settle(struct encoder *e, uint64_t time_ns,
		   void (*write)(struct extension_writer *w, uint64_t time_ns))
{
	plain_settle(&e->plain, time_ns);
	if (e->plain.writer.frame.length)
		send_frames(e);
	if (is_extended(e))
		write(&e->extension, time_ns);
	send_frames(e);
}

static void on_progress(void *context, uint64_t time_ns)
{
	settle(context, time_ns, extension_write_progress);
}

static void on_end(void *context, uint64_t time_ns)
{
	struct encoder *e = context;

	/* A client refuses a capture that has no value at all. */
	struct plain_key *lost = outlet_of(e, ENGINE_LOST_SERIES).key;
	if (lost)
		plain_add(&e->plain, lost, time_ns, 0, 0, 0);
	settle(e, time_ns, extension_write_end);
}

/* Every group's key gets its zeros from the start, whether or not the group ever occurs. */
static void add_group_keys(struct encoder *e, const struct selected *selected)
{
	for (size_t i = 0; i < selected->group_count; i++) {
		int32_t key = selected->groups[i].key;
		if (plain_key_for(e, key, selected->counter) && is_extended(e))
			extension_write_route(&e->extension, (uint32_t)key, ROUTE_IGNORE);
	}
}

int encoder_open(struct encoder **out, const struct source_env *env, struct error *err)
{
	struct encoder *e = calloc(1, sizeof(*e));
	if (!e)
		return error_no_memory(err);

	e->env = env;
	e->plain.cpu_count = env->machine->cpu_count;
	e->plain.bin_ns = env->settings->resolution_ns;
	for (size_t i = 0; i < env->selection->count; i++)
		add_group_keys(e, &env->selection->items[i]);
	*out = e;
	return 0;
}

void encoder_close(struct encoder *e)
{
	if (!e)
		return;
	plain_free(&e->plain);
	buffer_free(&e->extension.frame);
	map_free(&e->keys);
	free(e->outlets.items);
	free(e);
}

struct sink encoder_sink(struct encoder *e)
{
	static const struct sink_ops ops = { .fact = on_fact,
					     .series = on_series,
					     .sample = on_sample,
					     .timing = on_timing,
					     .hit = on_hit,
					     .notice = on_notice,
					     .progress = on_progress,
					     .end = on_end };
	return (struct sink){ .ops = &ops, .context = e };
}

void encoder_set_bin(struct encoder *e, uint64_t width_ns)
{
	e->plain.bin_ns = width_ns;
}

bool encoder_failed(const struct encoder *e)
{
	return e->failed;
}
