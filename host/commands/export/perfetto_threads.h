/* perfetto_threads.h: threads in a Perfetto trace: their runs on CPUs, their samples and phases. */
#pragma once

#include "host/commands/export/format.h"
#include "host/commands/export/packets.h"
#include "support/string_map.h"

/* The thread whose slice is open in the trace, and what is known of its end. */
struct perfetto_run {
	const struct sched_thread *thread; /* NULL for nobody */
	uint64_t until_ns;
	uint32_t kernel_state;
	bool has_left;
};

struct perfetto_threads {
	const struct export_job *job;
	struct packets *packets;
	struct perfetto_run *runs; /* by CPU */
	struct map is_listed;	   /* by index in the model */
	ARRAY(const struct sched_thread *) listed;

	/* What the trace's sequence of samples has been told, each with its id there. */
	struct string_map stacks;
	struct string_map frames;
	struct string_map objects;

	struct string_map tracks; /* of phases and programs' counters */
	struct buffer key;
	bool out_of_memory;
};

/* False if memory ran out. Call perfetto_threads_free() either way. */
bool perfetto_threads_init(struct perfetto_threads *t, const struct export_job *job,
			   struct packets *packets);
void perfetto_threads_free(struct perfetto_threads *t);

void perfetto_threads_stretch(struct perfetto_threads *t, const struct sched_stretch *stretch);
void perfetto_threads_sample(struct perfetto_threads *t, const struct timed_stack *sample);
void perfetto_threads_phase(struct perfetto_threads *t, const struct phase *phase);

/* Ends the open runs, and names the threads. */
void perfetto_threads_finish(struct perfetto_threads *t);
