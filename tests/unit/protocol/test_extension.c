#include <inttypes.h>

#include "protocol/extension.h"
#include "tests/unit/protocol/bytes.h"

enum {
	AMOUNT,
	TIMING,
	LOG
};

/* Sink calls as text, so that what was written and what was read can be compared. */
static void log_fact(void *log, const char *name, const char *text)
{
	buffer_printf(log, "fact %s %s\n", name, text);
}

static void log_series(void *log, const struct series *s)
{
	buffer_printf(log, "series %" PRIu32 " %d %d %s %s %s\n", s->id, s->kind, s->is_unsigned,
		      s->counter, s->group, s->part);
}

static void log_numbers(struct buffer *log, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_printf(log, "%" PRIx64 " ", numbers[i]);
}

#define LOG_NUMBERS(log, ...)                               \
	log_numbers(log, (const uint64_t[]){ __VA_ARGS__ }, \
		    ARRAY_SIZE(((const uint64_t[]){ __VA_ARGS__ })))

static void log_sample(void *log, const struct sample *s)
{
	LOG_NUMBERS(log, s->time_ns, s->series, s->cpu, (uint32_t)s->tid, (uint64_t)s->value);
}

static void log_distribution(struct buffer *log, const struct distribution *d)
{
	LOG_NUMBERS(log, d->count, d->min_ns, d->max_ns, d->is_signed, d->is_coarse);
	for (size_t i = 0; i < d->bucket_count; i++)
		buffer_printf(log, "%" PRId32 "*%" PRIu64 " ", d->buckets[i].key,
			      d->buckets[i].count);
}

static void log_timing(void *log, const struct timing *t)
{
	LOG_NUMBERS(log, t->time_ns, t->series, t->cpu, t->from_cpu, (uint32_t)t->tid,
		    t->durations->sum_ns);
	log_distribution(log, t->durations);
}

static void log_values(void *log, const struct values *v)
{
	LOG_NUMBERS(log, v->time_ns, v->series, v->cpu, (uint32_t)v->tid);
	log_distribution(log, v->distribution);
}

static void log_hit(void *log, const struct hit *h)
{
	LOG_NUMBERS(log, h->time_ns, h->series, h->cpu, (uint32_t)h->pid, (uint32_t)h->tid);
	buffer_add(log, h->data, h->length);
	log_numbers(log, h->stack, h->depth);
}

static void log_notice(void *log, const struct notice *n)
{
	buffer_printf(log, "notice %s ", n->text);
	LOG_NUMBERS(log, n->kind, n->cpu, n->from_ns, n->to_ns, n->count);
}

static void log_progress(void *log, uint64_t time_ns)
{
	buffer_printf(log, "progress %" PRIu64 "\n", time_ns);
}

static void log_end(void *log, uint64_t time_ns)
{
	buffer_printf(log, "end %" PRIu64 "\n", time_ns);
}

static void log_route(void *log, uint32_t key, uint32_t series)
{
	buffer_printf(log, "route %" PRIu32 " %" PRIu32 "\n", key, series);
}

struct link {
	struct extension_writer writer;
	struct extension_reader reader;
	struct buffer log;
};

static int deliver(struct link *l)
{
	struct cursor c = open_frame(&l->writer.frame, FRAME_EXTENSION);
	buffer_clear(&l->log);
	int rc = extension_read(&l->reader, &c, NULL);
	buffer_clear(&l->writer.frame);
	return rc;
}

static void link_open(struct link *l)
{
	static const struct sink_ops ops = { log_fact,	 log_series,   log_sample,
					     log_timing, log_values,   log_hit,
					     log_notice, log_progress, log_end };
	*l = (struct link){ .reader = { .sink = { &ops, &l->log }, .route = log_route } };
	extension_write_series(
		&l->writer, &(struct series){ AMOUNT, SERIES_AMOUNT, true, "a", "g", "p", NULL });
	extension_write_series(&l->writer,
			       &(struct series){ TIMING, SERIES_TIMING, false, "t", "", "", NULL });
	extension_write_series(&l->writer,
			       &(struct series){ LOG, SERIES_LOG, false, "l", "", "", NULL });
	assert_int_equal(deliver(l), 0);
	assert_contains(buffer_text(&l->log), "series 0 0 1 a g p\nseries 1 2 0 t  \n");
}

static void link_close(struct link *l)
{
	buffer_free(&l->writer.frame);
	extension_reader_free(&l->reader);
	buffer_free(&l->log);
}

static void the_rare_messages_come_back(void **state)
{
	(void)state;
	struct link l;
	link_open(&l);
	extension_write_fact(&l.writer, "name", "text");
	extension_write_route(&l.writer, 4, AMOUNT);
	extension_write_route(&l.writer, 6, ROUTE_IGNORE);
	extension_write_notice(&l.writer, &(struct notice){ NOTICE_REMARK, NO_CPU, 1, 2, 3, "hi" });
	extension_write_progress(&l.writer, 7);
	extension_write_end(&l.writer, 8);
	assert_int_equal(deliver(&l), 0);
	assert_string_equal(buffer_text(&l.log), "fact name text\nroute 4 0\nroute 6 4294967295\n"
						 "notice hi a ffffffff 1 2 3 progress 7\nend 8\n");
	link_close(&l);
}

static void write_seeded(struct extension_writer *w, struct buffer *log, unsigned short seed[3])
{
	uint64_t numbers[8];
	struct distribution d = { 0 }, signed_d = { .is_signed = true };
	size_t count = 1 + (size_t)nrand48(seed) % ARRAY_SIZE(numbers);
	for (size_t i = 0; i < count; i++) {
		numbers[i] = (uint64_t)seeded_number(seed);
		distribution_add(&d, numbers[i]);
		distribution_add(&signed_d, numbers[i]);
	}
	uint32_t cpu = (uint32_t)nrand48(seed) % FRAME_MAX_CPUS;
	int32_t tid = (int32_t)seeded_number(seed);

	struct sample sample = { (uint64_t)seeded_number(seed), AMOUNT, cpu, tid,
				 seeded_number(seed) };
	struct timing timing = { (uint64_t)seeded_number(seed), TIMING, cpu, cpu - 1, tid, &d };
	struct hit hit = { sample.time_ns,	     LOG,   cpu,     1,	       tid,
			   (const uint8_t *)numbers, count, numbers, count - 1 };
	struct values values = { (uint64_t)seeded_number(seed), AMOUNT, cpu, tid,
				 tid & 1 ? &signed_d : &d };
	extension_write_values(w, &values);
	log_values(log, &values);
	extension_write_sample(w, &sample);
	extension_write_timing(w, &timing);
	extension_write_hit(w, &hit);
	log_sample(log, &sample);
	log_timing(log, &timing);
	log_hit(log, &hit);
	distribution_free(&d);
	distribution_free(&signed_d);
}

static void any_data_comes_back(void **state)
{
	(void)state;
	unsigned short seed[3] = { 4 };
	struct buffer written = { 0 };
	struct link l;
	link_open(&l);
	for (int frame = 0; frame < 100; frame++) {
		buffer_clear(&written);
		for (int i = 0; i < 20; i++)
			write_seeded(&l.writer, &written, seed);
		assert_int_equal(deliver(&l), 0);
		assert_int_equal(l.log.length, written.length);
		assert_memory_equal(l.log.data, written.data, written.length);
	}
	buffer_free(&written);
	link_close(&l);
}

/* Stored captures hold these bytes. */
static void the_layout_of_version_1_is_fixed(void **state)
{
	(void)state;
	struct distribution d = { 0 };
	struct extension_writer w = { 0 };
	extension_write_sample(&w, &(struct sample){ 10, 0, 1, 0, 5 });
	extension_write_sample(&w, &(struct sample){ 12, 0, 1, 9, 5 });
	distribution_add(&d, 2);
	extension_write_timing(&w, &(struct timing){ 11, 1, 1, 0, 9, &d });
	distribution_add(&d, 9);
	extension_write_timing(&w, &(struct timing){ 11, 1, 1, NO_CPU, 0, &d });
	distribution_add(&d, 9);
	extension_write_timing(&w, &(struct timing){ 11, 1, 1, NO_CPU, 0, &d });
	extension_write_values(&w, &(struct values){ 12, 0, 1, 9, &d });
	distribution_free(&d);
	extension_write_end(&w, 13);
	assert_bytes(&w.frame, "\x3c"
			       "\1\x0a\0\1\5"
			       "\2\2\0\1\x09\5"
			       "\3\x7f\1\1\0\x09\2"
			       "\4\0\1\1\x7f\0\x0b\2\x09\5\1\1"
			       "\x16\4\0\0\0\2\4\x0f\2"
			       "\4\0\1\1\x7f\0\x14\2\x09\5\1\2"
			       "\x17\x0b\0\0\0\1\0\1\x09\0\2\7\2\4\x0f\2"
			       "\x15\1\0\0\0\x0d");
	buffer_free(&w.frame);
}

static int deliver_bytes(struct link *l, struct cursor bytes)
{
	pack_i32(&l->writer.frame, FRAME_EXTENSION);
	buffer_add(&l->writer.frame, bytes.next, cursor_left(&bytes));
	return deliver(l);
}

static void later_additions_are_skipped(void **state)
{
	(void)state;
	struct link l;
	link_open(&l);
	assert_int_equal(deliver_bytes(&l, LITERAL("\x30\2\0\0\0xy"
						   "\x14\3\0\0\0\7xy")),
			 0);
	assert_string_equal(buffer_text(&l.log), "progress 7\n");
	link_close(&l);
}

/* 16, 63, and three more: one of 16 to 31, and two of 32 to 63. */
static void spans_without_buckets_are_coarse(void **state)
{
	(void)state;
	struct link l;
	link_open(&l);
	assert_int_equal(deliver_bytes(&l, LITERAL("\4\0\1\0\0\0\x3f\x10\x3f\3\2\3")), 0);
	assert_contains(buffer_text(&l.log), " 5 10 3f 0 1 16*1 21*1 42*2 63*1 ");
	link_close(&l);
}

static void the_sink_never_sees_nonsense(void **state)
{
	(void)state;
	const struct cursor frames[] = {
		LITERAL("\1\0\3\0\1"),		       /* a series that was not announced */
		LITERAL("\1\0\1\0\1"),		       /* a sample of a timing series */
		LITERAL("\1\0\0\x7f\1"),	       /* CPU -1 */
		LITERAL("\4\0\1\0\0\0\x0b\2\x09\1\2"), /* no bucket for the maximum */
		LITERAL("\4\0\1\0\0\0\x0b\x09\2\1\2"), /* a minimum above the maximum */
		LITERAL("\5\0\2\0\0\0\0\x3f\1"),       /* a stack that is cut off */
		LITERAL("\x11\6\0\0\0\4\0\0\0\0\0"),   /* a series out of turn */
		LITERAL("\x12\2\0\0\0\4\1"),	       /* a route to a timing series */
		LITERAL("\x16\3\0\0\0\2\4\0"),	       /* a bucket twice */
		LITERAL("\x16\3\0\0\0\2\4\x0e\4\0\1\0\0\0\x0b\2\x09\5\1\2"), /* counts that differ
									      */
		LITERAL("\x17\x09\0\0\0\0\0\0\0\0\2\0\1\6"), /* a minimum outside its bucket */
		LITERAL("\x0f"), /* an unknown message without a length */
	};
	struct link l;
	link_open(&l);
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
		assert_int_equal(deliver_bytes(&l, frames[i]), -EBADMSG);
		assert_int_equal(l.log.length, 0);
	}
	link_close(&l);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_rare_messages_come_back),
		cmocka_unit_test(any_data_comes_back),
		cmocka_unit_test(the_layout_of_version_1_is_fixed),
		cmocka_unit_test(later_additions_are_skipped),
		cmocka_unit_test(spans_without_buckets_are_coarse),
		cmocka_unit_test(the_sink_never_sees_nonsense),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
