/* options.h: the command line, read and checked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "daemon/config/address.h"
#include "protocol/documents/configuration.h"
#include "protocol/documents/session.h"
#include "support/array.h"

enum run_mode {
	MODE_SERVER,
	MODE_STDIO,
	MODE_LOCAL,
	MODE_PRINT,
	MODE_CHECK,
	MODE_PROBE_REPORT,
	MODE_HELP,
	MODE_VERSION,
};

/* In the order in which they are printed. */
enum print_kind {
	PRINT_EVENTS_XML,
	PRINT_COUNTERS_XML,
	PRINT_DEFAULTS_XML,
	PRINT_COUNTERS,
	PRINT_DETAILED_COUNTERS,
	PRINT_WORKFLOWS,
	PRINT_KIND_COUNT,
};

/* A value that session XML may supply when the command line does not. */
struct given_time {
	bool given;
	uint64_t ns;
};

/* Each includes those before it. */
enum history_detail {
	HISTORY_COUNTERS,
	HISTORY_SCHEDULER,
	HISTORY_STACKS,
};

struct snapshot_options {
	const char *folder;
	uint64_t after_ns;
	uint64_t rate_limit_ns;
	uint64_t cap_bytes;
};

/* Strings point into argv, and are NULL when not given. */
struct options {
	enum run_mode mode;
	bool help;
	bool version;
	bool build_details;
	bool check;
	bool probe_report;
	bool stdio;
	unsigned print; /* a bit for each enum print_kind */

	bool debug;
	bool trace;
	bool capture_log;

	const char *configuration_path;
	const char *events_path;
	ARRAY(const char *) append_paths;
	const char *pmus_path;
	unsigned pmu_slots;
	struct configuration counters;

	uint16_t port; /* 0 for the Unix socket alone */
	bool has_bind;
	struct address bind;
	struct allow_list allow;
	ARRAY(uid_t) allow_uids;
	bool allow_command;
	bool allow_definitions;
	struct address metrics; /* its port is 0 when not given */
	unsigned protocol;
	unsigned announced; /* 0 for the protocol's own number */
	bool forward_raw;
	uint64_t history_ns; /* 0 when not given */
	enum history_detail history_detail;
	uint64_t history_memory_bytes;
	struct snapshot_options snapshots;
	const char *crash_instance;
	struct configuration crash_counters;

	const char *output_path;
	const char *session_path;

	char *const *command;
	const char *working_dir;
	ARRAY(pid_t) pids;
	const char *wait_process;
	enum session_flag system_wide;
	enum session_flag inherit;
	enum session_flag stop_on_exit;

	struct given_time duration;
	struct given_time resolution;
	enum session_rate sample_rate;
	enum session_collector collector;
	enum session_flag call_stacks;
	enum session_flag efficient_ftrace;
	enum session_flag exclude_kernel;
	enum session_flag off_cpu;
	enum session_flag scheduler_trace;
	enum session_flag gpu_timeline;
	unsigned mmap_pages;
	bool no_kernel_annotations;
};

/* A failure is a usage error. Call options_free() either way. Uses getopt's state. */
int options_parse(struct options *o, int argc, char *const *argv, struct error *err);
void options_free(struct options *o);

/* Whether -A, -i or -Q names something to watch. */
bool options_name_a_process(const struct options *o);

/* What holds unless the host of a private daemon names processes. */
bool options_system_wide(const struct options *o);
