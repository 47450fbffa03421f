#include "daemon/config/merge.h"

#include "protocol/wire.h"
#include "support/clock.h"

#define DEFAULT_RESOLUTION_NS NS_PER_MS

static bool choose(enum session_flag flag, enum session_flag attribute, bool otherwise)
{
	return session_flag_or(flag, session_flag_or(attribute, otherwise));
}

/* A session file is the user's own; a session from a host is not. */
static bool may_run_commands(const struct options *o)
{
	return o->allow_command || o->output_path;
}

/* The host says whose events it shows, so the command line must not make them somebody else's. */
static int check_command(const struct options *o, const struct session *s, struct error *err)
{
	bool wants_system = !s->only_command && !s->pid_count;
	if (options_name_a_process(o) || o->inherit == SESSION_NO ||
	    session_flag_or(o->system_wide, wants_system) != wants_system)
		return error_set(err, EPERM,
				 "this gatord's own flags choose other processes than the session "
				 "does; start it without --system-wide, --inherit, --pid and "
				 "--wait-process");
	return 0;
}

static int check_session(const struct options *o, const struct session *s, struct error *err)
{
	if ((s->capture_command || s->command) && !may_run_commands(o))
		return error_set(err, EPERM,
				 "the session names a command, but gatord was started without "
				 "--allow-command");
	if (s->pid_count && o->mode != MODE_STDIO)
		return error_set(err, EPERM,
				 "a session may name pids only to gatord --stdio; use --pid");
	if (choose(o->gpu_timeline, s->gpu_timeline, false))
		return error_set(err, ENOTSUP,
				 "the GPU timeline is not supported; switch it off in the session");
	return s->command ? check_command(o, s, err) : 0;
}

static void merge_target(struct merged *out, const struct options *o, const struct session *s)
{
	struct target_settings *t = &out->settings.target;
	*t = (struct target_settings){
		.system_wide = options_system_wide(o),
		.argv = o->command,
		.working_dir = o->working_dir,
		.pids = o->pids.items,
		.pid_count = o->pids.count,
		.wait_process = o->wait_process,
		.inherit = o->inherit == SESSION_NO ? INHERIT_NO : INHERIT_YES,
	};

	if (may_run_commands(o)) {
		t->working_dir = t->working_dir ? t->working_dir : s->capture_working_dir;
		t->user = s->capture_user;
	}
	if (s->command) {
		t->argv = s->command;
		t->is_relayed = true;
		t->system_wide = !s->only_command;
	}
	if (s->capture_command && !t->argv) {
		out->shell_argv[0] = "sh";
		out->shell_argv[1] = "-c";
		out->shell_argv[2] = (char *)s->capture_command;
		t->argv = out->shell_argv;
	}
	t->is_apart = t->argv != o->command && !o->output_path;
	if (s->pid_count && !t->pid_count) {
		t->system_wide = o->system_wide == SESSION_YES;
		t->pids = s->pids;
		t->pid_count = s->pid_count;
		t->pids_await_exec = s->pids_await_exec;
	}
	t->stop_on_exit = !t->system_wide ||
			  choose(o->stop_on_exit, s->stop_gator, options_name_a_process(o));
}

static enum session_collector named_collector(const struct options *o, const struct session *s)
{
	return o->collector ? o->collector : s->collector;
}

static enum collector_choice choose_collector(const struct options *o, const struct session *s)
{
	switch (named_collector(o, s)) {
	case SESSION_COLLECTOR_PERF:
		return COLLECTOR_PERF;
	case SESSION_COLLECTOR_FTRACE:
		return COLLECTOR_FTRACE;
	default:
		return COLLECTOR_AUTO;
	}
}

static uint64_t choose_resolution_ns(const struct options *o, const struct session *s)
{
	if (o->resolution.given)
		return o->resolution.ns;
	return s->has_resolution ? s->resolution_ns : DEFAULT_RESOLUTION_NS;
}

int merge_settings(struct merged *out, const struct options *o, const struct session *session,
		   bool extended_host, struct error *err)
{
	static const struct session absent;
	const struct session *s = session ? session : &absent;
	int rc = check_session(o, s, err);
	if (rc < 0)
		return rc;

	if (s->command && !extended_host)
		return error_set(err, ENOTSUP,
				 "<argument> is for a host that has the extension; use "
				 "capture_command");

	bool local = o->output_path != NULL;
	bool full = o->protocol == WIRE_PROTOCOL;
	enum session_rate rate = o->sample_rate ? o->sample_rate : s->sample_rate;
	*out = (struct merged){ 0 };
	out->settings = (struct settings){
		.protocol = o->protocol,
		.announced = o->announced,
		.extended = full && (extended_host || local),
		.compact_perf = full && extended_host && !local && s->compact_perf == SESSION_YES,
		.forward_raw = o->forward_raw,
		.collector = choose_collector(o, s),
		.sums_at_risk = named_collector(o, s) == SESSION_COLLECTOR_BPF,
		.efficient_ftrace = choose(o->efficient_ftrace, s->use_efficient_ftrace, true),
		.resolution_ns = choose_resolution_ns(o, s),
		.bin_levels = o->resolution.given || s->bin_levels,
		.scheduler_trace = full && choose(o->scheduler_trace, s->scheduler_trace, true),
		.sample_rate_hz = session_rate_hz(rate ? rate : SESSION_RATE_NORMAL),
		/* A session that is silent about stacks means no, though the flag's default is yes.
		 */
		.call_stacks = full && choose(o->call_stacks, s->call_stack_unwinding, !session),
		.off_cpu = full && choose(o->off_cpu, s->off_cpu_profiling, false),
		.kernel_annotations = !o->no_kernel_annotations,
		.mmap_pages = o->mmap_pages,
		.duration_ns = o->duration.given ? o->duration.ns : s->duration_s * NS_PER_S,
		.live_rate_ns = local ? 0 : s->live_rate_ms * NS_PER_MS,
		.one_shot_bytes = session_buffer_bytes(s->buffer_mode),
	};
	merge_target(out, o, s);
	out->settings.exclude_kernel = choose(o->exclude_kernel, s->exclude_kernel_events,
					      !out->settings.target.system_wide);
	return 0;
}

struct settings merge_unattended(const struct options *o)
{
	struct merged merged = { 0 };
	/* Only a session can be refused. */
	(void)merge_settings(&merged, o, NULL, true, NULL);
	const struct settings *s = &merged.settings;
	return (struct settings){
		.protocol = WIRE_PROTOCOL,
		.announced = s->protocol == WIRE_PROTOCOL ? s->announced : 0,
		.extended = true,
		.collector = s->collector,
		.sums_at_risk = s->sums_at_risk,
		.efficient_ftrace = s->efficient_ftrace,
		.resolution_ns = s->resolution_ns,
		.bin_levels = s->bin_levels,
		.mmap_pages = s->mmap_pages,
		.target.system_wide = true,
	};
}

int merge_check_target(const struct settings *s, struct error *err)
{
	const struct target_settings *t = &s->target;
	if (t->system_wide || t->argv || t->pid_count || t->wait_process)
		return 0;
	return error_set(
		err, EINVAL,
		"the capture is not system-wide, and names no command or process to watch");
}
