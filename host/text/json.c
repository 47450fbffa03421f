#include "host/common/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/buffer.h"
#include "support/text.h"

/*
 * jansson's integers stop at 63 bits. A larger one travels as a string of a NUL and its digits,
 * which no C string can imitate, and json_print() takes the quotes off.
 */
#define BIG_INTEGER_OPENING "\"\\u0000"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

json_t *json_wide(struct wide value)
{
	if (value.high == ((int64_t)value.low < 0 ? UINT64_MAX : 0))
		return json_integer((int64_t)value.low);

	char marked[1 + WIDE_TEXT_BYTES] = "";
	return json_stringn(marked, 1 + strlen(wide_format(value, marked + 1)));
}

json_t *json_u64(uint64_t value)
{
	return json_wide(wide_from_u64(value));
}

json_t *json_double(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_text(const char *text)
{
	if (!text)
		return json_null();

	struct buffer valid = { 0 };
	for (size_t left = strlen(text); left;) {
		size_t size = text_utf8_length(text, left);
		if (size) {
			buffer_add(&valid, text, size);
		} else {
			buffer_add_text(&valid, REPLACEMENT_CHARACTER);
			size = 1;
		}
		text += size;
		left -= size;
	}
	json_t *string = json_string(buffer_text(&valid));
	buffer_free(&valid);
	return string;
}

static json_t *json_histogram(const struct distribution *d)
{
	json_t *buckets = json_array();
	for (unsigned i = 0; i < DISTRIBUTION_BUCKETS; i++) {
		if (!d->buckets[i])
			continue;
		json_t *bucket = json_object();
		json_put(bucket, "from_ns", json_u64(distribution_least_ns(i)));
		json_put(bucket, "to_ns", json_u64(distribution_greatest_ns(i)));
		json_put(bucket, "count", json_u64(d->buckets[i]));
		json_array_append_new(buckets, bucket);
	}
	return buckets;
}

json_t *json_distribution(const struct distribution *d)
{
	json_t *object = json_object();
	json_put(object, "count", json_u64(d->count));
	json_put(object, "total_ns", json_u64(d->sum_ns));
	json_put(object, "min_ns", d->count ? json_u64(d->min_ns) : json_null());
	json_put(object, "max_ns", d->count ? json_u64(d->max_ns) : json_null());
	json_put(object, "mean_ns",
		 d->count ? json_double((double)d->sum_ns / (double)d->count) : json_null());
	json_put(object, "histogram", json_histogram(d));
	return object;
}

static json_t *text_or_null(const char *text)
{
	return json_text(*text ? text : NULL);
}

json_t *json_capture(const struct stream *s)
{
	const struct stream_info *info = stream_info(s);
	json_t *object = json_object();
	json_put(object, "source", json_text(info->source));
	json_put(object, "target", text_or_null(info->target_name));
	json_put(object, "uname", text_or_null(info->uname));
	json_put(object, "cpus", json_u64(info->cpu_count));
	json_put(object, "protocol", json_u64(info->protocol));
	json_put(object, "extended", json_boolean(info->extended));
	json_put(object, "start_unix_ns",
		 info->origin_realtime_ns ? json_u64(info->origin_realtime_ns) : json_null());
	json_put(object, "duration_ns", json_u64(info->duration_ns));
	json_put(object, "resolution_ns",
		 info->has_resolution ? json_u64(info->resolution_ns) : json_null());
	json_put(object, "collector", text_or_null(info->collector));
	return object;
}

json_t *json_counter(const struct counter *counter)
{
	static const char *const classes[] = { [COUNTER_DELTA] = "delta",
					       [COUNTER_INCIDENT] = "incident",
					       [COUNTER_ABSOLUTE] = "absolute",
					       [COUNTER_ACTIVITY] = "activity" };
	json_t *object = json_object();
	json_put(object, "category", json_text(counter->category));
	json_put(object, "title", json_text(counter->title));
	json_put(object, "name", json_text(counter->name));
	json_put(object, "description", json_text(counter->description));
	json_put(object, "class", json_string(classes[counter->class]));
	json_put(object, "units", json_text(counter->units));
	json_put(object, "multiplier", json_double(counter->multiplier));
	return object;
}

static void write_unquoting(FILE *out, const char *text)
{
	for (const char *mark; (mark = strstr(text, BIG_INTEGER_OPENING));) {
		const char *digits = mark + strlen(BIG_INTEGER_OPENING);
		size_t length = strspn(digits, "-0123456789");
		fwrite(text, 1, (size_t)(mark - text), out);
		fwrite(digits, 1, length, out);
		text = digits + length + 1;
	}
	fputs(text, out);
}

int json_print(FILE *out, json_t *value, enum json_layout layout, struct error *err)
{
	/* Escaping all but ASCII keeps C1 control characters away from a terminal. */
	size_t flags = JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15) |
		       (layout == JSON_INDENTED ? JSON_INDENT(2) : JSON_COMPACT);
	char *text = value ? json_dumps(value, flags) : NULL;
	json_decref(value);
	if (!text)
		return error_no_memory(err);

	write_unquoting(out, text);
	free(text);
	if (fputc('\n', out) == EOF || fflush(out) == EOF)
		return error_errno(err, errno, "writing the results");
	return 0;
}
