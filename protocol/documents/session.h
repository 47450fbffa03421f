/* session.h: session XML, the host's settings for a capture. All zero means "nothing given". */
#pragma once

#include <sys/types.h>

#include "protocol/documents/document.h"

enum session_flag {
	SESSION_UNSET,
	SESSION_NO,
	SESSION_YES,
};

enum session_buffer {
	SESSION_BUFFER_STREAMING,
	SESSION_BUFFER_SMALL,
	SESSION_BUFFER_NORMAL,
	SESSION_BUFFER_LARGE,
};

enum session_rate {
	SESSION_RATE_UNSET,
	SESSION_RATE_NONE,
	SESSION_RATE_LOW,
	SESSION_RATE_NORMAL,
	SESSION_RATE_HIGH,
};

enum session_collector {
	SESSION_COLLECTOR_UNSET,
	SESSION_COLLECTOR_AUTO,
	SESSION_COLLECTOR_PERF,
	SESSION_COLLECTOR_FTRACE,
	SESSION_COLLECTOR_BPF,
};

/* Strings are NULL when absent or blank. A host's members need rows in typed_request.c. */
struct session {
	enum session_buffer buffer_mode;
	enum session_rate sample_rate;
	enum session_flag call_stack_unwinding;
	enum session_flag use_efficient_ftrace;
	enum session_flag stop_gator;
	enum session_flag exclude_kernel_events;
	enum session_flag off_cpu_profiling;
	enum session_flag gpu_timeline; /* `auto` reads as unset */
	uint64_t duration_s;		/* 0 is unlimited; at most UINT32_MAX */
	uint64_t live_rate_ms;		/* 0 is not live; at most UINT32_MAX */
	const char *capture_command;
	const char *capture_working_dir;
	const char *capture_user;
	const char *const *images;
	size_t image_count;

	/* Extensions. The reader takes them from anyone; the daemon decides who may use them. */
	bool has_resolution;
	uint64_t resolution_ns;
	bool bin_levels;
	enum session_flag scheduler_trace;
	enum session_flag annotations;	 /* taken unless refused; on --stdio, only if asked for */
	enum session_flag markers;	 /* also select the counter that logs trace_marker */
	enum session_flag cheap_markers; /* the same, if an instance can have copies of them */
	enum session_flag wakeups;	 /* also select the counter that times wake-ups */
	enum session_flag compact_perf;
	enum session_collector collector;
	const pid_t *pids; /* a comma list in the XML */
	size_t pid_count;
	bool pids_await_exec;
	char *const *command; /* to run and relay: words of any bytes, then NULL; or NULL */
	size_t command_count;
	bool only_command; /* count it and its children, and not the whole machine */

	const char *warning; /* about the document's encoding */
	struct arena arena;
};

int session_read(struct session *s, const char *name, const void *bytes, size_t length,
		 struct error *err);
void session_write(const struct session *s, struct buffer *out);
void session_free(struct session *s);

/* 0 for unset and for none. */
unsigned session_rate_hz(enum session_rate rate);

/* The data after which a one-shot capture ends; 0 for streaming. */
uint64_t session_buffer_bytes(enum session_buffer mode);

static inline bool session_flag_or(enum session_flag flag, bool otherwise)
{
	return flag == SESSION_UNSET ? otherwise : flag == SESSION_YES;
}
