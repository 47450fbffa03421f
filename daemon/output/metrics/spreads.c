#include "daemon/output/metrics/spreads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/text.h"

struct metric_spread *spreads_of_row(struct spreads *s, size_t row)
{
	while (s->by_row.count <= row)
		if (!array_push(&s->by_row, (struct metric_spread){ 0 }))
			return NULL;
	return &s->by_row.items[row];
}

bool spreads_advance(struct spreads *s, uint64_t time_ns)
{
	bool kept = true;
	for (; s->window < time_ns / SPREAD_WINDOW_NS; s->window++) {
		for (size_t i = 0; i < s->by_row.count; i++) {
			struct metric_spread *spread = &s->by_row.items[i];
			kept &= distribution_merge(&spread->earlier, &spread->windows[1]);
			distribution_free(&spread->windows[1]);
			spread->windows[1] = spread->windows[0];
			spread->windows[0] = (struct distribution){ 0 };
		}
	}
	return kept;
}

static void move_buckets(struct distribution *d, struct distribution_bucket **to)
{
	if (d->bucket_count)
		memcpy(*to, d->buckets, d->bucket_count * sizeof(**to));
	d->buckets = *to;
	d->capacity = 0;
	*to += d->bucket_count;
}

bool spreads_copy(struct spreads *copy, const struct spreads *s)
{
	size_t buckets = 1;
	for (size_t i = 0; i < s->by_row.count; i++) {
		const struct metric_spread *spread = &s->by_row.items[i];
		buckets += spread->windows[0].bucket_count + spread->windows[1].bucket_count +
			   spread->earlier.bucket_count;
	}

	struct distribution_bucket *next = malloc(buckets * sizeof(*next));
	*copy = (struct spreads){ .buckets = next };
	for (size_t i = 0; next && i < s->by_row.count; i++) {
		struct metric_spread spread = s->by_row.items[i];
		move_buckets(&spread.windows[0], &next);
		move_buckets(&spread.windows[1], &next);
		move_buckets(&spread.earlier, &next);
		if (!array_push(&copy->by_row, spread))
			return false;
	}
	return next != NULL;
}

struct spread_row {
	const struct family *family;
	const struct metric_row *row;
	const struct metric_spread *spread;
	struct distribution merged; /* the two windows; for buckets, what came earlier too */
	struct buffer *out;
};

/* Up to the value. label may be NULL. */
static void begin_line(const struct spread_row *r, const char *name, const char *suffix,
		       const char *label, const char *text)
{
	buffer_printf(r->out, "%s%s", name, suffix);
	size_t start = r->out->length;
	metric_row_add_labels(r->row, r->out);
	if (label)
		buffer_printf(r->out, ",%s=\"%s\"", label, text);
	metric_end_labels(r->out, start);
}

static void write_totals(const struct spread_row *r, const char *name, uint64_t count)
{
	begin_line(r, name, "_sum", NULL, NULL);
	buffer_printf(r->out, "%.15g\n", r->family->factor * wide_to_double(r->spread->sum));
	begin_line(r, name, "_count", NULL, NULL);
	buffer_printf(r->out, "%" PRIu64 "\n", count);
}

static void write_percentile(const struct spread_row *r, unsigned thousandths)
{
	double factor = r->family->factor;
	char quantile[16];
	text_format(quantile, sizeof(quantile), "%g", thousandths / 1000.0);
	begin_line(r, r->family->percentiles_name, "", "quantile", quantile);
	struct wide value =
		distribution_percentile(&r->merged, factor < 0 ? 1000 - thousandths : thousandths);
	if (r->merged.count)
		buffer_printf(r->out, "%.15g\n", factor * wide_to_double(value));
	else
		buffer_add_text(r->out, "NaN\n");
}

static void write_percentiles(struct spread_row *r)
{
#define WRITE(name, thousandths) write_percentile(r, thousandths);
	DISTRIBUTION_PERCENTILES(WRITE)
#undef WRITE
	write_totals(r, r->family->percentiles_name, r->merged.count + r->spread->earlier.count);
}

/* A bucket for each power of two that has had a value. A negative multiplier turns them round. */
static void write_buckets(struct spread_row *r)
{
	struct distribution_octave octaves[2 * DISTRIBUTION_OCTAVES + 1];
	size_t used = 0;
	r->out->failed |= !distribution_merge(&r->merged, &r->spread->earlier);
	for (size_t place = 0; distribution_next_octave(&r->merged, &place, &octaves[used]);)
		used++;

	const char *name = r->family->values_name;
	double factor = r->family->factor;
	uint64_t count = 0;
	for (size_t i = 0; i < used; i++) {
		const struct distribution_octave *o = &octaves[factor < 0 ? used - 1 - i : i];
		char bound[32];
		text_format(bound, sizeof(bound), "%.15g",
			    factor * wide_to_double(factor < 0 ? o->least : o->greatest));
		begin_line(r, name, "_bucket", "le", bound);
		buffer_printf(r->out, "%" PRIu64 "\n", count += o->count);
	}
	begin_line(r, name, "_bucket", "le", "+Inf");
	buffer_printf(r->out, "%" PRIu64 "\n", count);
	write_totals(r, name, count);
}

static void write_rows(const struct spreads *s, const struct metric_table *t, struct spread_row r,
		       void (*write)(struct spread_row *r))
{
	static const struct metric_spread empty;
	for (size_t i = r.family->first_row; i != NO_ROW; i = r.row->next_row) {
		r.row = &t->rows.items[i];
		r.spread = i < s->by_row.count ? &s->by_row.items[i] : &empty;
		r.out->failed |= !distribution_merge(&r.merged, &r.spread->windows[0]) ||
				 !distribution_merge(&r.merged, &r.spread->windows[1]);
		write(&r);
		distribution_clear(&r.merged);
	}
	distribution_free(&r.merged);
}

void spreads_write(const struct spreads *s, const struct metric_table *t, struct buffer *out)
{
	for (size_t i = 0; i < t->families.count; i++) {
		const struct family *f = &t->families.items[i];
		if (f->values_name) {
			metric_describe(out, f->values_name, "histogram", f->help);
			write_rows(s, t, (struct spread_row){ .family = f, .out = out },
				   write_buckets);
		}
		if (f->percentiles_name) {
			metric_describe(out, f->percentiles_name, "summary", f->help);
			write_rows(s, t, (struct spread_row){ .family = f, .out = out },
				   write_percentiles);
		}
	}
}

void spreads_free(struct spreads *s)
{
	for (size_t i = 0; i < s->by_row.count; i++) {
		distribution_free(&s->by_row.items[i].windows[0]);
		distribution_free(&s->by_row.items[i].windows[1]);
		distribution_free(&s->by_row.items[i].earlier);
	}
	free(s->by_row.items);
	free(s->buckets);
}
