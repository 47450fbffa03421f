#include "events/decode/perf_record.h"

#define MISC_SWITCH_PREEMPTED (1U << 14) /* Linux 4.17 */
#define BUILD_ID_MAX_BYTES 20

#define SAMPLE_ID_FIELDS                                                               \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* A read past the end sets `failed` and gives 0 or NULL. */
struct record_reader {
	const uint64_t *next;
	size_t left;
	bool failed;
};

static const uint64_t *take_words(struct record_reader *r, uint64_t count)
{
	if (count > r->left) {
		r->failed = true;
		r->left = 0;
		return NULL;
	}
	const uint64_t *words = r->next;
	r->next += count;
	r->left -= (size_t)count;
	return words;
}

static uint64_t take(struct record_reader *r)
{
	const uint64_t *word = take_words(r, 1);
	return word ? *word : 0;
}

static uint64_t take_if(struct record_reader *r, uint64_t present)
{
	return present ? take(r) : 0;
}

static void take_pair(struct record_reader *r, int32_t *first, int32_t *second)
{
	uint64_t word = take(r);
	int32_t pair[2];
	memcpy(pair, &word, sizeof(pair));
	*first = pair[0];
	*second = pair[1];
}

/* A string fills the rest of its record. */
static const char *take_text(struct record_reader *r)
{
	if (!memchr(r->next, '\0', r->left * 8)) {
		r->failed = true;
		return NULL;
	}
	return (const char *)take_words(r, r->left);
}

static size_t count_bits(uint64_t bits)
{
	return (size_t)__builtin_popcountll(bits);
}

bool perf_layout_from_attr(struct perf_layout *layout, const void *attr, size_t length)
{
	if (length < PERF_ATTR_SIZE_VER0)
		return false;

	struct perf_event_attr first = { 0 };
	memcpy(&first, attr, PERF_ATTR_SIZE_VER0);
	*layout = (struct perf_layout){
		.type = first.type,
		.config = first.config,
		.sample_type = first.sample_type,
		.read_format = first.read_format,
		.sample_id_all = first.sample_id_all,
	};
	return true;
}

bool perf_record_identifier(const uint64_t *words, size_t count, uint64_t *id)
{
	if (count < 2)
		return false;
	*id = perf_record_header(words).type == PERF_RECORD_SAMPLE ? words[1] : words[count - 1];
	return true;
}

static size_t words_per_value(uint64_t read_format)
{
	return 1 + count_bits(read_format & (PERF_FORMAT_ID | PERF_READ_LOST));
}

static size_t time_words(uint64_t read_format)
{
	return count_bits(read_format &
			  (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

/* A group is: count, times, then each value with its id. A lone event has its value first. */
static void take_values(struct record_reader *r, uint64_t read_format, struct perf_values *out)
{
	bool is_group = read_format & PERF_FORMAT_GROUP;
	size_t stride = words_per_value(read_format);

	*out = (struct perf_values){ .words = r->next, .read_format = read_format };
	uint64_t count = take(r);
	out->enabled_ns = take_if(r, read_format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	out->running_ns = take_if(r, read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	if (is_group && count > r->left)
		r->failed = true;
	else
		take_words(r, is_group ? count * stride : stride - 1);
	if (!r->failed)
		out->count = is_group ? (size_t)count : 1;
}

size_t perf_values_decode(struct perf_values *out, uint64_t read_format, const uint64_t *words,
			  size_t count)
{
	struct record_reader r = { .next = words, .left = count };
	take_values(&r, read_format, out);
	return r.failed ? 0 : count - r.left;
}

struct perf_value perf_values_at(const struct perf_values *values, size_t index)
{
	uint64_t format = values->read_format;
	const uint64_t *next = values->words + 1 + time_words(format);
	struct perf_value result = { .value = values->words[0] };

	if (format & PERF_FORMAT_GROUP) {
		next += index * words_per_value(format);
		result.value = *next++;
	}
	if (format & PERF_FORMAT_ID)
		result.id = *next++;
	if (format & PERF_READ_LOST)
		result.lost = *next;
	return result;
}

static void take_thread_and_time(struct record_reader *r, uint64_t type, struct perf_record *out)
{
	if (type & PERF_SAMPLE_TID)
		take_pair(r, &out->pid, &out->tid);
	out->time_ns = take_if(r, type & PERF_SAMPLE_TIME);
}

static void take_ids_and_cpu(struct record_reader *r, uint64_t type, struct perf_record *out)
{
	if (type & PERF_SAMPLE_ID)
		out->id = take(r);
	take_if(r, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU) {
		int32_t cpu, reserved;
		take_pair(r, &cpu, &reserved);
		out->cpu = (uint32_t)cpu;
	}
}

/* A 32-bit length, then the data, padded so that the two end on a word. */
static void take_raw(struct record_reader *r, struct perf_sample *sample)
{
	const uint64_t *first = take_words(r, 1);
	if (!first)
		return;

	uint32_t length;
	memcpy(&length, first, sizeof(length));
	take_words(r, ((uint64_t)length + sizeof(length) + 7) / 8 - 1);
	sample->raw = (const uint8_t *)first + sizeof(length);
	sample->raw_length = length;
}

static void take_sample(struct record_reader *r, const struct perf_layout *layout,
			struct perf_record *out)
{
	uint64_t type = layout->sample_type;
	struct perf_sample *sample = &out->sample;

	out->id = take_if(r, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = take_if(r, type & PERF_SAMPLE_IP);
	take_thread_and_time(r, type, out);
	take_if(r, type & PERF_SAMPLE_ADDR);
	take_ids_and_cpu(r, type, out);
	sample->period = take_if(r, type & PERF_SAMPLE_PERIOD);
	if (type & PERF_SAMPLE_READ)
		take_values(r, layout->read_format, &sample->values);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		uint64_t depth = take(r);
		sample->stack = take_words(r, depth);
		sample->depth = (uint32_t)depth;
	}
	if (type & PERF_SAMPLE_RAW)
		take_raw(r, sample);
}

/* Decodes the fields that sample_id_all appends to a record, and cuts them off. */
static void take_trailer(struct record_reader *r, uint64_t type, struct perf_record *out)
{
	size_t count = count_bits(type & SAMPLE_ID_FIELDS);
	if (count > r->left) {
		r->failed = true;
		return;
	}
	r->left -= count;

	struct record_reader trailer = { .next = r->next + r->left, .left = count };
	take_thread_and_time(&trailer, type, out);
	take_ids_and_cpu(&trailer, type, out);
	if (type & PERF_SAMPLE_IDENTIFIER)
		out->id = take(&trailer);
}

static void take_mapping(struct record_reader *r, struct perf_record *out)
{
	struct perf_mapping *mapping = &out->mapping;

	take_pair(r, &out->pid, &out->tid);
	mapping->start = take(r);
	mapping->length = take(r);
	mapping->offset = take(r);
	if (out->type == PERF_RECORD_MMAP2) {
		/* Three words of device and inode, or of a length, padding and the build id. */
		const uint8_t *file = (const uint8_t *)take_words(r, 3);
		if (file && (out->misc & PERF_MISC_BUILD_ID) && file[0] <= BUILD_ID_MAX_BYTES) {
			mapping->build_id = file + 4;
			mapping->build_id_length = file[0];
		} else if (file && !(out->misc & PERF_MISC_BUILD_ID)) {
			memcpy(&mapping->inode, file + 8, sizeof(mapping->inode));
		}
		take(r); /* protection and flags */
	}
	mapping->path = take_text(r);
}

static void take_switch(struct record_reader *r, struct perf_record *out)
{
	struct perf_switch *change = &out->context_switch;

	change->is_out = out->misc & PERF_RECORD_MISC_SWITCH_OUT;
	change->preempted = out->misc & MISC_SWITCH_PREEMPTED;
	if (out->type == PERF_RECORD_SWITCH_CPU_WIDE)
		take_pair(r, &change->other_pid, &change->other_tid);
}

static void take_body(struct record_reader *r, struct perf_record *out)
{
	switch (out->type) {
	case PERF_RECORD_COMM:
		take_pair(r, &out->pid, &out->tid);
		out->comm.name = take_text(r);
		out->comm.is_exec = out->misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		take_pair(r, &out->pid, &out->task.parent_pid);
		take_pair(r, &out->tid, &out->task.parent_tid);
		out->time_ns = take(r);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		take_mapping(r, out);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		take_switch(r, out);
		break;
	case PERF_RECORD_LOST:
		out->id = take(r);
		out->lost = take(r);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		out->lost = take(r);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		out->time_ns = take(r);
		out->id = take(r);
		break;
	default:
		break;
	}
}

bool perf_record_decode(struct perf_record *out, const struct perf_layout *layout,
			const uint64_t *words, size_t count)
{
	memset(out, 0, sizeof(*out));
	count = perf_record_words(words, count);
	if (!count)
		return false;

	struct perf_event_header header = perf_record_header(words);
	struct record_reader r = { .next = words + 1, .left = count - 1 };
	out->type = header.type;
	out->misc = header.misc;
	if (header.type == PERF_RECORD_SAMPLE) {
		take_sample(&r, layout, out);
	} else {
		if (layout->sample_id_all)
			take_trailer(&r, layout->sample_type, out);
		take_body(&r, out);
	}
	return !r.failed;
}

struct record perf_record_hit(const struct perf_record *record, const struct perf_layout *layout)
{
	struct record hit = {
		.time_ns = record->time_ns,
		.event_id = (uint32_t)layout->config,
		.tid = record->tid,
		.pid = record->pid,
		.length = record->sample.raw_length,
		.data = record->sample.raw,
		.stack = record->sample.stack,
		.depth = record->sample.depth,
	};
	if (!(layout->sample_type & PERF_SAMPLE_TID) && hit.length >= RECORD_HEADER_BYTES)
		memcpy(&hit.tid, hit.data + RECORD_TID_OFFSET, sizeof(hit.tid));
	return hit;
}
