#include "protocol/extension.h"

#include <stdlib.h>
#include <string.h>

/*
 * The frequent messages are bare, and their layouts are fixed for a version. From FIRST_SIZED up
 * a u32le length follows the code, so a reader skips unknown messages and fields added at the end.
 */
enum extension_message {
	EXTENSION_SAMPLE = 1,
	EXTENSION_THREAD_SAMPLE = 2,
	EXTENSION_SPAN = 3,
	EXTENSION_TIMING = 4,
	EXTENSION_HIT = 5,
	EXTENSION_FIRST_SIZED = 16,
	EXTENSION_FACT = 16,
	EXTENSION_SERIES = 17,
	EXTENSION_ROUTE = 18,
	EXTENSION_NOTICE = 19,
	EXTENSION_PROGRESS = 20,
	EXTENSION_END = 21,
	EXTENSION_BUCKETS = 22,
	EXTENSION_VALUES = 23,
};

#define SIZE_BYTES 4
#define SERIES_IS_UNSIGNED 1U
#define VALUES_ARE_SIGNED 1U

static struct buffer *begin(struct extension_writer *w, enum extension_message code)
{
	if (!w->frame.length) {
		pack_i32(&w->frame, FRAME_EXTENSION);
		w->time_ns = 0;
	}
	pack_u32(&w->frame, code);
	return &w->frame;
}

static struct buffer *begin_data(struct extension_writer *w, enum extension_message code,
				 uint64_t time_ns, uint32_t series, uint32_t cpu)
{
	struct buffer *out = begin(w, code);
	pack_u64(out, time_ns - w->time_ns);
	pack_u32(out, series);
	pack_u32(out, cpu);
	w->time_ns = time_ns;
	return out;
}

static size_t begin_sized(struct extension_writer *w, enum extension_message code)
{
	pack_le32(begin(w, code), 0);
	return w->frame.length;
}

static void end_sized(struct extension_writer *w, size_t begun)
{
	struct buffer *out = &w->frame;
	if (!out->failed)
		pack_le32_at(out->data + begun - SIZE_BYTES, (uint32_t)(out->length - begun));
}

void extension_write_fact(struct extension_writer *w, const char *name, const char *text)
{
	size_t begun = begin_sized(w, EXTENSION_FACT);
	pack_cstring(&w->frame, name);
	pack_cstring(&w->frame, text);
	end_sized(w, begun);
}

void extension_write_series(struct extension_writer *w, const struct series *series)
{
	size_t begun = begin_sized(w, EXTENSION_SERIES);
	pack_u32(&w->frame, series->id);
	pack_u32(&w->frame, series->kind);
	pack_u32(&w->frame, series->is_unsigned ? SERIES_IS_UNSIGNED : 0);
	pack_cstring(&w->frame, series->counter);
	pack_cstring(&w->frame, series->group);
	pack_cstring(&w->frame, series->part);
	if (series->group_name)
		pack_cstring(&w->frame, series->group_name);
	end_sized(w, begun);
}

void extension_write_route(struct extension_writer *w, uint32_t key, uint32_t series)
{
	size_t begun = begin_sized(w, EXTENSION_ROUTE);
	pack_u32(&w->frame, key);
	pack_u32(&w->frame, series);
	end_sized(w, begun);
}

void extension_write_sample(struct extension_writer *w, const struct sample *sample)
{
	struct buffer *out = begin_data(w, sample->tid ? EXTENSION_THREAD_SAMPLE : EXTENSION_SAMPLE,
					sample->time_ns, sample->series, sample->cpu);
	if (sample->tid)
		pack_i32(out, sample->tid);
	pack_i64(out, sample->value);
}

/* A mask of the octaves in use, counted from the minimum's, then their counts. */
static void write_octaves(struct buffer *out, const struct distribution *d)
{
	uint64_t counts[DISTRIBUTION_OCTAVES];
	uint64_t mask = 0;
	size_t used = 0;
	struct distribution_octave o;
	for (size_t place = 0; distribution_next_octave(d, &place, &o);) {
		mask |= UINT64_C(1) << o.octave;
		counts[used++] = o.count;
	}
	pack_u64(out, mask >> distribution_octave(d->min_ns));
	for (size_t i = 0; i < used; i++)
		pack_u64(out, counts[i]);
}

/* Each is twice its key's distance from the one before, plus 1 if a count above 1 follows. */
static void write_buckets(struct buffer *out, const struct distribution *d)
{
	pack_u64(out, d->bucket_count);
	int32_t key = 0;
	for (size_t i = 0; i < d->bucket_count; i++) {
		const struct distribution_bucket *bucket = &d->buckets[i];
		pack_i32(out, (bucket->key - key) * 2 + (bucket->count > 1));
		if (bucket->count > 1)
			pack_u64(out, bucket->count);
		key = bucket->key;
	}
}

void extension_write_timing(struct extension_writer *w, const struct timing *timing)
{
	const struct distribution *d = timing->durations;
	if (!d->count)
		return;
	/* Of two spans, the minimum and the maximum tell all. */
	if (d->count > 2 && !d->is_coarse) {
		size_t begun = begin_sized(w, EXTENSION_BUCKETS);
		write_buckets(&w->frame, d);
		end_sized(w, begun);
	}

	struct buffer *out = begin_data(w, d->count == 1 ? EXTENSION_SPAN : EXTENSION_TIMING,
					timing->time_ns, timing->series, timing->cpu);
	pack_u32(out, timing->from_cpu);
	pack_i32(out, timing->tid);
	pack_u64(out, d->sum_ns);
	if (d->count == 1)
		return;
	pack_u64(out, d->min_ns);
	pack_u64(out, d->max_ns);
	write_octaves(out, d);
}

/* Old readers skip it, so its time leaves the next message's difference as it was. */
void extension_write_values(struct extension_writer *w, const struct values *values)
{
	const struct distribution *d = values->distribution;
	if (!d->count)
		return;

	size_t begun = begin_sized(w, EXTENSION_VALUES);
	pack_u64(&w->frame, values->time_ns - w->time_ns);
	pack_u32(&w->frame, values->series);
	pack_u32(&w->frame, values->cpu);
	pack_i32(&w->frame, values->tid);
	pack_u32(&w->frame, d->is_signed ? VALUES_ARE_SIGNED : 0);
	pack_u64(&w->frame, d->min_ns);
	pack_u64(&w->frame, d->max_ns - d->min_ns);
	write_buckets(&w->frame, d);
	end_sized(w, begun);
}

void extension_write_hit(struct extension_writer *w, const struct hit *hit)
{
	struct buffer *out = begin_data(w, EXTENSION_HIT, hit->time_ns, hit->series, hit->cpu);
	pack_i32(out, hit->pid);
	pack_i32(out, hit->tid);
	pack_bytes(out, hit->data, hit->length);
	pack_u64(out, hit->depth);
	for (size_t i = 0; i < hit->depth; i++)
		pack_u64(out, hit->stack[i] - (i ? hit->stack[i - 1] : 0));
}

void extension_write_notice(struct extension_writer *w, const struct notice *notice)
{
	size_t begun = begin_sized(w, EXTENSION_NOTICE);
	pack_u32(&w->frame, notice->kind);
	pack_u32(&w->frame, notice->cpu);
	pack_u64(&w->frame, notice->from_ns);
	pack_u64(&w->frame, notice->to_ns);
	pack_u64(&w->frame, notice->count);
	pack_cstring(&w->frame, notice->text);
	end_sized(w, begun);
}

static void write_time(struct extension_writer *w, enum extension_message code, uint64_t time_ns)
{
	size_t begun = begin_sized(w, code);
	pack_u64(&w->frame, time_ns);
	end_sized(w, begun);
}

void extension_write_progress(struct extension_writer *w, uint64_t time_ns)
{
	write_time(w, EXTENSION_PROGRESS, time_ns);
}

void extension_write_end(struct extension_writer *w, uint64_t time_ns)
{
	write_time(w, EXTENSION_END, time_ns);
}

/* The fields that every bare message starts with. time_ns carries over within a frame. */
struct message_head {
	uint64_t time_ns;
	uint32_t series;
	uint32_t cpu;
};

#define KIND_BIT(kind) (1U << (kind))
#define SAMPLED_KINDS (KIND_BIT(SERIES_AMOUNT) | KIND_BIT(SERIES_LEVEL))

static bool has_kind(const struct extension_reader *r, uint32_t series, unsigned kinds)
{
	return series < r->kinds.count && (KIND_BIT(r->kinds.items[series]) & kinds);
}

static void read_place(const struct extension_reader *r, struct cursor *c, unsigned kinds,
		       struct message_head *at)
{
	at->time_ns += unpack_u64(c);
	at->series = unpack_u32(c);
	at->cpu = frame_unpack_cpu(c);
	if (!has_kind(r, at->series, kinds))
		cursor_fail(c);
}

static uint32_t read_optional_cpu(struct cursor *c)
{
	uint32_t cpu = unpack_u32(c);
	if (cpu != NO_CPU && cpu >= FRAME_MAX_CPUS)
		cursor_fail(c);
	return cpu;
}

static int read_sample(struct extension_reader *r, struct cursor *c, bool has_thread,
		       struct message_head *at)
{
	read_place(r, c, SAMPLED_KINDS, at);
	struct sample sample = { .time_ns = at->time_ns, .series = at->series, .cpu = at->cpu };
	sample.tid = has_thread ? unpack_i32(c) : 0;
	sample.value = unpack_i64(c);
	if (c->failed)
		return -EBADMSG;
	sink_call(&r->sink, sample, &sample);
	return 0;
}

static int read_buckets(struct cursor *c, struct distribution *d)
{
	distribution_clear(d);
	int64_t key = 0;
	for (uint64_t left = unpack_u64(c); left && !c->failed; left--) {
		int32_t step = unpack_i32(c);
		uint64_t count = step & 1 ? unpack_u64(c) : 1;
		key += step >> 1;
		if ((d->count && step < 2) || llabs(key) > DISTRIBUTION_MAX_KEY || !count ||
		    count > UINT64_MAX - d->count)
			return -EBADMSG;
		if (!distribution_add_to_bucket(d, (int32_t)key, count))
			return -ENOMEM;
	}
	return c->failed || !d->count ? -EBADMSG : 0;
}

/* The first and last buckets in use must be those of the minimum and the maximum. */
static bool has_true_ends(const struct distribution *d)
{
	return !wide_less(wide_from((int64_t)d->max_ns, !d->is_signed),
			  wide_from((int64_t)d->min_ns, !d->is_signed)) &&
	       d->buckets[0].key == distribution_key(d->min_ns, d->is_signed) &&
	       d->buckets[d->bucket_count - 1].key == distribution_key(d->max_ns, d->is_signed);
}

/* For an older daemon's spans: 4/3 of an octave's least is within a third of all that it holds. */
static int guess_buckets(struct distribution *d, unsigned octave, uint64_t count)
{
	uint64_t guess = distribution_octave_least(octave) + distribution_octave_least(octave) / 3;
	guess = guess < d->min_ns ? d->min_ns : guess > d->max_ns ? d->max_ns : guess;

	const uint64_t ends[] = { d->min_ns, d->max_ns };
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		if (distribution_octave(ends[i]) != octave)
			continue;
		if (!count--)
			return -EBADMSG;
		if (!distribution_add_to_bucket(d, distribution_key(ends[i], false), 1))
			return -ENOMEM;
	}
	d->is_coarse |= count != 0;
	return !count || distribution_add_to_bucket(d, distribution_key(guess, false), count)
		       ? 0
		       : -ENOMEM;
}

static int read_spans(struct cursor *c, struct distribution *d, bool has_buckets)
{
	if (!has_buckets)
		distribution_clear(d);
	d->is_signed = false;
	d->sum_ns = unpack_u64(c);
	d->min_ns = unpack_u64(c);
	d->max_ns = unpack_u64(c);
	unsigned first = distribution_octave(d->min_ns);
	uint64_t mask = unpack_u64(c);
	if (d->min_ns > d->max_ns || !(mask & 1) ||
	    mask >> (distribution_octave(d->max_ns) - first) != 1)
		return -EBADMSG;

	uint64_t total = 0;
	for (; mask; mask &= mask - 1) {
		uint64_t count = unpack_u64(c);
		if (!count || __builtin_add_overflow(total, count, &total))
			return -EBADMSG;
		int rc = has_buckets
				 ? 0
				 : guess_buckets(d, first + (unsigned)__builtin_ctzll(mask), count);
		if (rc < 0)
			return rc;
	}
	return total == d->count && total > 1 && has_true_ends(d) ? 0 : -EBADMSG;
}

static int read_timing(struct extension_reader *r, struct cursor *c, bool is_one_span,
		       struct message_head *at)
{
	read_place(r, c, KIND_BIT(SERIES_TIMING), at);
	struct timing timing = { .time_ns = at->time_ns, .series = at->series, .cpu = at->cpu };
	timing.from_cpu = read_optional_cpu(c);
	timing.tid = unpack_i32(c);

	struct distribution_bucket bucket;
	struct distribution one;
	int rc = 0;
	if (is_one_span)
		one = distribution_of_one(unpack_u64(c), false, &bucket);
	else
		rc = read_spans(c, &r->distribution, r->has_buckets);
	r->has_buckets = false;
	if (rc < 0 || c->failed)
		return rc < 0 ? rc : -EBADMSG;
	timing.durations = is_one_span ? &one : &r->distribution;
	sink_call(&r->sink, timing, &timing);
	return 0;
}

static int read_values(struct extension_reader *r, struct cursor *c, struct message_head at)
{
	struct distribution *d = &r->distribution;
	read_place(r, c, SAMPLED_KINDS, &at);
	struct values values = { at.time_ns, at.series, at.cpu, unpack_i32(c), d };
	bool is_signed = unpack_u32(c) & VALUES_ARE_SIGNED;
	uint64_t min = unpack_u64(c);
	uint64_t max = min + unpack_u64(c);
	r->has_buckets = false;
	int rc = read_buckets(c, d);
	if (rc < 0)
		return rc;

	d->is_signed = is_signed;
	d->min_ns = min;
	d->max_ns = max;
	if (!has_true_ends(d))
		return -EBADMSG;
	sink_call(&r->sink, values, &values);
	return 0;
}

static int read_next_buckets(struct extension_reader *r, struct cursor *c)
{
	int rc = read_buckets(c, &r->distribution);
	r->has_buckets = rc == 0;
	return rc;
}

static int read_hit(struct extension_reader *r, struct cursor *c, struct message_head *at)
{
	read_place(r, c, KIND_BIT(SERIES_LOG), at);
	struct hit hit = { .time_ns = at->time_ns, .series = at->series, .cpu = at->cpu };
	hit.pid = unpack_i32(c);
	hit.tid = unpack_i32(c);
	hit.data = unpack_bytes(c, &hit.length);
	hit.depth = unpack_u32(c);

	uint64_t address = 0;
	for (r->stack.count = 0; r->stack.count < hit.depth && !c->failed;) {
		address += unpack_u64(c);
		if (!array_push(&r->stack, address))
			return -ENOMEM;
	}
	if (c->failed)
		return -EBADMSG;
	hit.stack = r->stack.items;
	sink_call(&r->sink, hit, &hit);
	return 0;
}

static int read_fact(struct extension_reader *r, struct cursor *c)
{
	const char *name = unpack_cstring(c);
	const char *text = unpack_cstring(c);
	if (c->failed)
		return -EBADMSG;
	sink_call(&r->sink, fact, name, text);
	return 0;
}

static int read_series(struct extension_reader *r, struct cursor *c)
{
	struct series series = { .id = unpack_u32(c) };
	uint32_t kind = unpack_u32(c);
	series.is_unsigned = unpack_u32(c) & SERIES_IS_UNSIGNED;
	series.counter = unpack_cstring(c);
	series.group = unpack_cstring(c);
	series.part = unpack_cstring(c);
	const char *name = cursor_left(c) ? unpack_cstring(c) : "";
	series.group_name = name && *name ? name : NULL;
	if (c->failed || series.id != r->kinds.count || kind > SERIES_LOG)
		return -EBADMSG;

	series.kind = (enum series_kind)kind;
	if (!array_push(&r->kinds, (uint8_t)kind))
		return -ENOMEM;
	sink_call(&r->sink, series, &series);
	return 0;
}

static int read_route(struct extension_reader *r, struct cursor *c)
{
	uint32_t key = unpack_u32(c);
	uint32_t series = unpack_u32(c);
	if (c->failed || (series != ROUTE_IGNORE && !has_kind(r, series, SAMPLED_KINDS)))
		return -EBADMSG;
	if (r->route)
		r->route(r->sink.context, key, series);
	return 0;
}

static int read_notice(struct extension_reader *r, struct cursor *c)
{
	struct notice notice = { .kind = (enum notice_kind)unpack_u32(c) };
	notice.cpu = read_optional_cpu(c);
	notice.from_ns = unpack_u64(c);
	notice.to_ns = unpack_u64(c);
	notice.count = unpack_u64(c);
	notice.text = unpack_cstring(c);
	if (c->failed)
		return -EBADMSG;
	sink_call(&r->sink, notice, &notice);
	return 0;
}

static int read_time(struct extension_reader *r, struct cursor *c, bool is_end)
{
	uint64_t time_ns = unpack_u64(c);
	if (c->failed)
		return -EBADMSG;
	if (is_end)
		sink_call(&r->sink, end, time_ns);
	else
		sink_call(&r->sink, progress, time_ns);
	return 0;
}

static int read_sized(struct extension_reader *r, struct cursor *frame, int32_t code,
		      const struct message_head *at)
{
	size_t length = unpack_le32(frame);
	const uint8_t *body = unpack_raw(frame, length);
	if (frame->failed)
		return -EBADMSG;

	struct cursor c = cursor_over(body, length);
	switch (code) {
	case EXTENSION_FACT:
		return read_fact(r, &c);
	case EXTENSION_SERIES:
		return read_series(r, &c);
	case EXTENSION_ROUTE:
		return read_route(r, &c);
	case EXTENSION_NOTICE:
		return read_notice(r, &c);
	case EXTENSION_BUCKETS:
		return read_next_buckets(r, &c);
	case EXTENSION_VALUES:
		return read_values(r, &c, *at);
	case EXTENSION_PROGRESS:
	case EXTENSION_END:
		return read_time(r, &c, code == EXTENSION_END);
	default:
		return 0;
	}
}

static int read_message(struct extension_reader *r, struct cursor *c, int32_t code,
			struct message_head *at)
{
	switch (code) {
	case EXTENSION_SAMPLE:
	case EXTENSION_THREAD_SAMPLE:
		return read_sample(r, c, code == EXTENSION_THREAD_SAMPLE, at);
	case EXTENSION_SPAN:
	case EXTENSION_TIMING:
		return read_timing(r, c, code == EXTENSION_SPAN, at);
	case EXTENSION_HIT:
		return read_hit(r, c, at);
	default:
		return code >= EXTENSION_FIRST_SIZED ? read_sized(r, c, code, at) : -EBADMSG;
	}
}

int extension_read(struct extension_reader *r, struct cursor *c, struct error *err)
{
	struct message_head at = { 0 };
	r->has_buckets = false;
	while (cursor_left(c)) {
		int32_t code = unpack_i32(c);
		int rc = read_message(r, c, code, &at);
		if (rc == -ENOMEM)
			return error_no_memory(err);
		if (rc < 0)
			return error_set(err, EBADMSG,
					 "an extension frame is damaged at a message with code %d",
					 (int)code);
	}
	return 0;
}

void extension_reader_free(struct extension_reader *r)
{
	free(r->kinds.items);
	free(r->stack.items);
	distribution_free(&r->distribution);
	*r = (struct extension_reader){ 0 };
}
