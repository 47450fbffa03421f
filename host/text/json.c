#include "host/text/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/text/terminal.h"
#include "support/buffer.h"
#include "support/text.h"

/*
 * What jansson cannot hold travels as a string that starts with a NUL, which no C string can
 * imitate. There follow the digits of an integer past 63 bits, or a second NUL and a struct list.
 */
#define LIST_MARK_BYTES 2

struct list {
	size_t count;
	json_item_maker *make;
	const void *context;
};

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

static void *allocate(size_t size)
{
	void *memory = malloc(size);
	if (!memory)
		terminal_out_of_memory();
	return memory;
}

void json_watch_memory(void)
{
	json_set_alloc_funcs(allocate, free);
}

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

json_t *json_list(size_t count, json_item_maker *make, const void *context)
{
	char marked[LIST_MARK_BYTES + sizeof(struct list)] = "";
	memcpy(marked + LIST_MARK_BYTES, &(struct list){ count, make, context },
	       sizeof(struct list));
	return json_stringn_nocheck(marked, sizeof(marked));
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
	if (valid.failed)
		terminal_out_of_memory();
	json_t *string = json_string(buffer_text(&valid));
	buffer_free(&valid);
	return string;
}

static json_t *json_histogram(const struct distribution *d, const char *from, const char *to)
{
	json_t *buckets = json_array();
	struct distribution_octave o;
	for (size_t place = 0; distribution_next_octave(d, &place, &o);) {
		json_t *bucket = json_object();
		json_put(bucket, from, json_wide(o.least));
		json_put(bucket, to, json_wide(o.greatest));
		json_put(bucket, "count", json_u64(o.count));
		json_array_append_new(buckets, bucket);
	}
	return buckets;
}

static json_t *json_percentile(const struct distribution *d, unsigned thousandths)
{
	return d->count ? json_wide(distribution_percentile(d, thousandths)) : json_null();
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
#define PUT(name, thousandths) json_put(object, name "_ns", json_percentile(d, thousandths));
	DISTRIBUTION_PERCENTILES(PUT)
#undef PUT
	json_put(object, "percentile_error", json_double(distribution_error(d)));
	json_put(object, "histogram", json_histogram(d, "from_ns", "to_ns"));
	return object;
}

json_t *json_values(const struct distribution *d)
{
	static const struct distribution empty;
	d = d ? d : &empty;
	json_t *object = json_object();
	json_put(object, "count", json_u64(d->count));
	json_put(object, "min", json_percentile(d, 0));
	json_put(object, "max", json_percentile(d, 1000));
#define PUT(name, thousandths) json_put(object, name, json_percentile(d, thousandths));
	DISTRIBUTION_PERCENTILES(PUT)
#undef PUT
	json_put(object, "percentile_error", json_double(distribution_error(d)));
	json_put(object, "histogram", json_histogram(d, "from", "to"));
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
	json_put(object, "multiplier", json_double(counter->formula ? 1 : counter->multiplier));
	if (counter->formula)
		json_put(object, "formula", json_text(counter->formula));
	return object;
}

struct json_printer {
	FILE *out;
	enum json_layout layout;
	int depth;
	bool failed;
};

static void print_code_point(FILE *out, const char *text, size_t size)
{
	uint32_t code = (uint8_t)text[0] & (size > 1 ? 0x7fU >> size : 0x7f);
	for (size_t i = 1; i < size; i++)
		code = code << 6 | ((uint8_t)text[i] & 0x3f);
	if (code > 0xffff) {
		fprintf(out, "\\u%04" PRIX32, 0xd800 + ((code - 0x10000) >> 10));
		code = 0xdc00 + (code & 0x3ff);
	}
	fprintf(out, "\\u%04" PRIX32, code);
}

/*
 * Escaping all but ASCII keeps C1 control characters away from a terminal. Unlike jansson this
 * allocates nothing, so a verdict is not broken off half way.
 */
static void print_string(FILE *out, const char *text)
{
	static const char escaped[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
	fputc('"', out);
	for (size_t size, left = strlen(text); left; text += size, left -= size) {
		const char *special = strchr(escaped, *text);
		size = text_utf8_length(text, left);
		size += !size;
		if (special)
			fprintf(out, "\\%c", letters[special - escaped]);
		else if (size > 1 || (uint8_t)*text < ' ')
			print_code_point(out, text, size);
		else
			fputc(*text, out);
	}
	fputc('"', out);
}

static void print_break(const struct json_printer *p, bool after_comma)
{
	if (after_comma)
		fputc(',', p->out);
	if (p->layout == JSON_INDENTED)
		fprintf(p->out, "\n%*s", 2 * p->depth, "");
}

static void print_closing(struct json_printer *p, bool is_empty, char bracket)
{
	p->depth--;
	if (!is_empty)
		print_break(p, false);
	fputc(bracket, p->out);
}

static void print_value(struct json_printer *p, json_t *value);

static void print_object(struct json_printer *p, json_t *object)
{
	const char *key;
	json_t *member;
	size_t count = 0;
	fputc('{', p->out);
	p->depth++;
	json_object_foreach(object, key, member)
	{
		print_break(p, count++);
		print_string(p->out, key);
		fputs(p->layout == JSON_INDENTED ? ": " : ":", p->out);
		print_value(p, member);
	}
	print_closing(p, !count, '}');
}

static void print_list(struct json_printer *p, struct list list)
{
	fputc('[', p->out);
	p->depth++;
	for (size_t i = 0; i < list.count && !p->failed; i++) {
		json_t *item = list.make(list.context, i);
		print_break(p, i);
		print_value(p, item);
		json_decref(item);
	}
	print_closing(p, !list.count, ']');
}

static json_t *array_item(const void *array, size_t index)
{
	return json_incref(json_array_get(array, index));
}

static void print_value(struct json_printer *p, json_t *value)
{
	const char *marked = json_string_value(value);
	struct list list = { json_array_size(value), array_item, value };
	if (json_is_object(value)) {
		print_object(p, value);
	} else if (json_is_array(value)) {
		print_list(p, list);
	} else if (json_is_integer(value)) {
		fprintf(p->out, "%" PRId64, (int64_t)json_integer_value(value));
	} else if (json_is_real(value)) {
		p->failed |=
			json_dumpf(value, p->out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) < 0;
	} else if (!marked) {
		p->failed |= !value;
		fputs(json_is_true(value)    ? "true"
		      : json_is_false(value) ? "false"
					     : "null",
		      p->out);
	} else if (marked[0] || !json_string_length(value)) {
		print_string(p->out, marked);
	} else if (marked[1]) {
		fputs(marked + 1, p->out);
	} else {
		memcpy(&list, marked + LIST_MARK_BYTES, sizeof(list));
		print_list(p, list);
	}
}

int json_print(FILE *out, json_t *value, enum json_layout layout, struct error *err)
{
	struct json_printer p = { .out = out, .layout = layout };
	if (!value)
		return error_no_memory(err);
	print_value(&p, value);
	json_decref(value);
	if (fputc('\n', out) == EOF || fflush(out) == EOF || ferror(out))
		return error_errno(err, errno, "writing the results");
	return p.failed ? error_no_memory(err) : 0;
}
