/* rig.h: an engine on a made-up kernel, with a sink that keeps all it gets. */
#pragma once

#include "events/engine/engine.h"
#include "support/array.h"

#define RIG_ORIGIN_NS UINT64_C(5000000000)

/* The layout of every made-up event but the IPI ones, which use `text` or `mask` differently. */
struct rig_record {
	uint16_t id;
	uint16_t flags;
	int32_t tid;
	int32_t small;	/* also vec, state and cpu */
	uint32_t where; /* __data_loc of `text`, as name or target_cpus */
	uint64_t big;	/* also sp, callback and reason */
	char text[16];
};

struct rig_output {
	uint64_t time_ns;
	uint32_t series;
	uint32_t cpu;
	uint32_t from_cpu;
	int32_t tid;
	int64_t value; /* a timing's sum */
	uint64_t count;
};

struct rig {
	struct formats *formats;
	struct engine *engine;
	ARRAY(struct series) series;
	ARRAY(struct rig_output) outputs;
	ARRAY(struct notice) notices; /* without their texts */
	uint64_t progress_ns;
	bool arm;
};

void rig_open(struct rig *r, unsigned cpu_count, uint64_t resolution_ns, bool arm);

/* Fills in the formats, the sink and the symbols. */
void rig_open_with(struct rig *r, struct engine_config config, bool arm);
void rig_close(struct rig *r);

/* Returns the counter's first channel. */
size_t rig_add(struct rig *r, const struct counter *counter);
void rig_start(struct rig *r);

/* Times are relative. record.id and record.where are filled in. */
void rig_fire(struct rig *r, size_t channel, const char *tracepoint, unsigned cpu, uint64_t time_ns,
	      struct rig_record record);
void rig_flush(struct rig *r, uint64_t time_ns);
void rig_finish(struct rig *r, uint64_t time_ns);

/* Sums over the series with this group and part, of any counter when counter is NULL. */
struct rig_output rig_total(const struct rig *r, const char *counter, const char *group,
			    const char *part);
uint64_t rig_noticed(const struct rig *r, enum notice_kind kind);
