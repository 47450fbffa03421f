#include "daemon/capture/facts.h"

#include <inttypes.h>

#include "daemon/sources/perf/access.h"
#include "daemon/system/machine/namespaces.h"
#include "daemon/system/process/running.h"
#include "support/text.h"

static void send_number(const struct sink *sink, const char *name, uint64_t value)
{
	char text[24];
	text_format(text, sizeof(text), "%" PRIu64, value);
	sink_call(sink, fact, name, text);
}

static void send_format(const struct sink *sink, const struct format *format)
{
	struct buffer text = { 0 };
	buffer_printf(&text, "%.*s\n%s", (int)(format->event - format->tracepoint) - 1,
		      format->tracepoint, format->text);
	sink_call(sink, fact, FACT_FORMAT, buffer_text(&text));
	buffer_free(&text);
}

/*
 * Raw pages come with their formats, but need the strings that they point to. Raw text needs the
 * formats, for the base of its numbers. Returns whether the strings are wanted.
 */
static bool describe_forwarded(const struct source_env *env, const struct sink *sink)
{
	for (size_t i = 0; env->settings->forward_raw && i < env->selection->count; i++) {
		const struct counter *counter = env->selection->items[i].counter;
		const struct format *format;
		if (!tracing_is_forwardable(counter) || counter->tracepoint)
			continue;
		if (env->settings->efficient_ftrace)
			return true;
		if (formats_find(tracing_formats(env->tracing), counter->enable, &format, NULL) ==
		    0)
			send_format(sink, format);
	}
	return false;
}

static void start_raw_sink(const struct source_env *env)
{
	struct raw_start start = {
		.origin_ns = env->origin_ns,
		.system_wide = env->scope->system_wide,
		.reads_tracepoints = tracing_dir(env->tracing, NULL) &&
				     perf_access_probe(env->machine) == PERF_ACCESS_FIELDS,
	};
	source_env_described(env, raw_call(env->raw, start, &start));
}

/* Releases the text. */
static void send_text(const struct sink *sink, const char *name, struct buffer *text)
{
	if (!text->failed)
		sink_call(sink, fact, name, buffer_text(text));
	buffer_free(text);
}

static void send_command(const struct sink *sink, char *const *argv)
{
	struct buffer text = { 0 };
	child_quote(&text, argv);
	send_text(sink, FACT_COMMAND, &text);
}

void facts_send_status(const struct sink *sink, const struct command_result *result)
{
	if (result->ended)
		send_number(sink, FACT_COMMAND_STATUS, (uint64_t)result->status);
}

/* PC samples show the same. */
void facts_send_running(const struct source_env *env, const struct sink *sink)
{
	if (!env->raw || env->raw->names_only || !env->settings->scheduler_trace ||
	    env->settings->sample_rate_hz || !env->scope->system_wide ||
	    !in_initial_pid_namespace())
		return;
	struct buffer text = { 0 };
	running_describe(&text);
	send_text(sink, FACT_RUNNING, &text);
}

void facts_send_choice(const struct sink *sink, const struct selection *selection,
		       const char *collector, uint64_t resolution_ns)
{
	sink_call(sink, fact, FACT_DEFINITIONS, selection->definitions);
	sink_call(sink, fact, FACT_COLLECTOR, collector);
	send_number(sink, FACT_RESOLUTION, resolution_ns);
}

void facts_send_formats(const struct sink *sink, const struct engine *engine,
			struct formats *formats, bool needs_strings)
{
	for (size_t c = 0; c < engine_channel_count(engine); c++) {
		const struct channel *channel = engine_channel(engine, c);
		for (size_t i = 0; i < channel->event_count; i++) {
			if (channel->events[i].logged)
				send_format(sink, channel->events[i].format);
			needs_strings |= channel->events[i].logged;
		}
	}
	if (needs_strings)
		sink_call(sink, fact, FACT_STRINGS, formats_strings(formats));
}

void facts_send(const struct source_env *env, const struct sink *sink, const char *collector,
		uint64_t timer_hz)
{
	if (env->raw)
		start_raw_sink(env);
	facts_send_choice(sink, env->selection, collector, env->settings->resolution_ns);
	if (timer_hz)
		send_number(sink, FACT_TIMER_HZ, timer_hz);
	if (env->settings->target.argv)
		send_command(sink, env->settings->target.argv);

	bool needs_strings = describe_forwarded(env, sink);
	facts_send_formats(sink, env->engine, tracing_formats(env->tracing), needs_strings);
}
