/* sample.h: the quick decoder for a tracepoint's samples, when they have no call chain. */
#pragma once

#include "events/decode/perf_record.h"

/* perf gives -1 for a thread that is so far gone as to have no id. */
static inline int32_t perf_known_id(int32_t id)
{
	return id < 0 ? 0 : id;
}

/*
 * A sample is its header, [id], [pid and tid], time, period, [raw data]. Its length does not tell
 * which: on kernels of about 6.3 to 6.13 it has room for raw data that was not asked for.
 */
static inline bool perf_sample_decode(const struct perf_event_attr *attr, const uint64_t *words,
				      size_t count, struct record *hit)
{
	bool with_id = attr->sample_type & PERF_SAMPLE_IDENTIFIER;
	bool with_tid = attr->sample_type & PERF_SAMPLE_TID;
	bool with_raw = attr->sample_type & PERF_SAMPLE_RAW;
	size_t time_at = 1U + with_id + with_tid;
	size_t raw_at = time_at + 2;

	if (count < raw_at + (with_raw ? 2 : 0))
		return false;
	hit->time_ns = words[time_at];
	hit->event_id = (uint32_t)attr->config;
	if (with_raw) {
		const uint8_t *raw = (const uint8_t *)(words + raw_at);
		memcpy(&hit->length, raw, sizeof(hit->length));
		if (hit->length > (count - raw_at) * 8 - sizeof(hit->length))
			return false;
		hit->data = raw + sizeof(hit->length);
		hit->event_id = record_event_id(hit->data);
		hit->tid = record_tid(hit->data);
	}
	if (with_tid) {
		int32_t ids[2];
		memcpy(ids, words + time_at - 1, sizeof(ids));
		hit->pid = perf_known_id(ids[0]);
		hit->tid = perf_known_id(ids[1]);
	}
	return true;
}
