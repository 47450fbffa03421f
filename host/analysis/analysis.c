#include "host/analysis/analysis.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "host/client/stop.h"
#include "host/results/capture_json.h"
#include "host/results/phase_ranges.h"
#include "host/results/verdict.h"
#include "host/text/json.h"
#include "host/text/terminal.h"
#include "support/clock.h"
#include "support/text.h"

/* Enough when only the whole capture's totals are wanted, and far less to send. */
#define COARSE_RESOLUTION_NS (100 * NS_PER_MS)

struct run {
	const struct analysis *analysis;
	const struct analysis_ops *ops;
	void *context;
	struct live *live;
	struct totals *totals;
	bool announced;
	int output_rc;
	struct error output_error;
};

void analysis_take(struct analysis *a, int key, const char *argument)
{
	if (key == 'o')
		a->save_to = argument;
	else if (key == 'N')
		a->unit = UNIT_NANOSECONDS;
	a->timestamp |= key == 'T';
	a->all_cpus |= key == 'a';
	a->histograms |= key == 'd';
}

bool analysis_follows_command(const struct analysis *a)
{
	return cli_command_is_watchable(&a->cli) && !a->all_cpus && !a->cli.narrowing.pid_count;
}

int analysis_number(const char *option, const char *argument, uint64_t lowest, uint64_t highest,
		    uint64_t *value, struct error *err)
{
	if (!text_to_u64(argument, value) || *value < lowest || *value > highest)
		return error_set(err, EINVAL,
				 "%s takes a whole number from %" PRIu64 " to %" PRIu64
				 ", not \"%s\"",
				 option, lowest, highest, argument);
	return 0;
}

/* Nobody reads the results any more, or they cannot be stored: capturing on would be useless. */
static void check_output(struct run *run)
{
	if (run->output_rc == 0 && (fflush(stdout) == EOF || ferror(stdout)))
		run->output_rc = error_errno(&run->output_error, errno, "writing the results");
	if (run->output_rc < 0)
		live_stop(run->live);
}

static void on_progress(void *context, uint64_t time_ns)
{
	struct run *run = context;
	const struct cli *cli = &run->analysis->cli;
	(void)time_ns;

	if (!run->announced && !cli->command && run->ops->doing)
		fprintf(stderr, "%s... Hit Ctrl-C to end.\n", run->ops->doing);
	run->announced = true;
	check_output(run);
}

static void print_time_of_day(void)
{
	time_t now = time(NULL);
	struct tm local;
	if (localtime_r(&now, &local))
		printf("\n%02d:%02d:%02d", local.tm_hour, local.tm_min, local.tm_sec);
}

static void print_text(struct run *run, const struct results *r)
{
	if (run->analysis->timestamp)
		print_time_of_day();
	run->ops->print(run->context, r);

	struct buffer losses = { 0 };
	verdict_brief(&losses, totals_losses(r->totals));
	fflush(stdout);
	if (losses.length && run->analysis->cli.interval_ns)
		fprintf(stderr, "INCOMPLETE interval: %s\n", buffer_text(&losses));
	buffer_free(&losses);
}

json_t *analysis_json(const struct cli *cli, const struct results *r, json_t *own)
{
	json_t *object = json_object();
	json_put(object, "command", json_string(cli->name));
	json_put(object, "capture", json_capture(r->stream));
	json_put(object, "from_ns", json_u64(r->from_ns));
	json_put(object, "to_ns", json_u64(r->to_ns));
	json_put(object, cli->name, own);
	json_put(object, "verdict", verdict_json(r->stream));
	return object;
}

static void print_json(struct run *run, const struct results *r)
{
	const struct cli *cli = &run->analysis->cli;
	json_t *object = analysis_json(cli, r, run->ops->json(run->context, r));
	bool one_line = cli->interval_ns || run->ops->streams;
	run->output_rc = json_print(stdout, object, one_line ? JSON_ONE_LINE : JSON_INDENTED,
				    &run->output_error);
}

static void on_interval(void *context, const struct interval *interval)
{
	struct run *run = context;
	const struct results r = {
		.stream = live_stream(run->live),
		.totals = run->totals,
		.from_ns = interval->from_ns,
		.to_ns = interval->to_ns,
		.is_last = interval->is_last,
		.out = stdout,
		.notes = stderr,
	};

	bool wanted = !run->ops->collect || run->ops->collect(run->context, &r);
	if (wanted && run->output_rc == 0)
		(run->analysis->cli.json ? print_json : print_text)(run, &r);
	if (run->ops->reset)
		run->ops->reset(run->context, &r);
	totals_reset(run->totals, r.to_ns);
	check_output(run);
}

static int start(struct run *run, struct plan *plan, struct error *err)
{
	static const struct sink_ops progress_ops = { .progress = on_progress };
	const struct analysis *a = run->analysis;

	plan->request = (struct live_request){
		.only_command = run->ops->follows_command && analysis_follows_command(a),
		.has_resolution = !a->cli.interval_ns && !a->save_to && !run->ops->streams,
		.resolution_ns = COARSE_RESOLUTION_NS,
		.save_to = a->save_to,
	};
	int rc = live_open(&run->live, &a->cli, err);
	if (rc == 0)
		rc = run->ops->plan(run->context, run->live, plan, err);
	if (rc == 0)
		rc = plan_deliver(plan, run->live, err);
	if (rc == 0)
		rc = live_start(run->live, &plan->request, err);
	if (rc == 0)
		rc = totals_open(&run->totals, live_stream(run->live), err);
	if (rc == 0 && run->ops->attach)
		rc = run->ops->attach(run->context, run->live, err);
	if (rc < 0)
		return rc;
	return stream_add_sink(live_stream(run->live), (struct sink){ &progress_ops, run }, err);
}

int analysis_run(const struct analysis *a, const struct analysis_ops *ops, void *context)
{
	struct run run = { .analysis = a, .ops = ops, .context = context };
	struct plan plan = { 0 };
	struct error err;
	int status;

	if (a->all_cpus && a->cli.narrowing.pid_count)
		return cli_usage_error(&a->cli, "choose one of --all-cpus and --pid");
	if (start(&run, &plan, &err) < 0 || live_run(run.live, on_interval, &run, &err) < 0) {
		status = cli_fail(&a->cli, &err);
	} else if (run.output_rc < 0) {
		/* A reader that has seen enough, such as head(1), needs no message. */
		status = stop_output_is_gone() ? STATUS_FAILED
					       : cli_fail(&a->cli, &run.output_error);
	} else {
		verdict_warn(live_stream(run.live));
		status = live_status(run.live);
	}
	live_close(run.live);
	totals_close(run.totals);
	plan_free(&plan);
	return status;
}

static int print_saved(const struct analysis *a, const struct analysis_ops *ops, void *context,
		       const struct results *r, struct error *err)
{
	if (a->cli.json)
		return json_print(stdout, analysis_json(&a->cli, r, ops->json(context, r)),
				  JSON_INDENTED, err);

	struct buffer part = { 0 };
	narrowing_describe(stream_narrowing(r->stream), &part);
	if (part.length && !a->is_bare) {
		fputs("Only ", stdout);
		terminal_put(stdout, buffer_text(&part));
		putchar('\n');
	}
	buffer_free(&part);
	ops->print(context, r);
	return 0;
}

int analysis_run_saved(const struct analysis *a, struct narrowing *narrowing,
		       const struct analysis_ops *ops, void *context)
{
	const struct cli *cli = &a->cli;
	struct time_range *phase = NULL;
	struct stream *stream = NULL;
	struct totals *totals = NULL;
	struct error err;

	/* Else "./app" with no "--" before it would show an old app.apc as if it had just run. */
	struct stat file;
	if (stat(cli->operands[0], &file) == 0 && S_ISREG(file.st_mode) && file.st_mode & S_IXUSR)
		return cli_usage_error(cli,
				       "%s is a program; put -- before it to run it, or name a "
				       "capture's .apc folder",
				       cli->operands[0]);

	int rc = phase_ranges_find(narrowing, cli->operands[0], &phase, &err);
	if (rc == 0)
		rc = stream_open_folder(&stream, cli->operands[0], &err);
	if (rc == 0)
		rc = ops->attach_saved(context, stream, &err);
	if (rc == 0)
		rc = totals_open(&totals, stream, &err);
	if (rc == 0)
		rc = stream_run(stream, "Reading", &err);
	if (rc == 0)
		rc = ops->check_saved(context, stream, &err);
	if (rc == 0) {
		uint64_t end_ns = stream_info(stream)->duration_ns, to_ns = narrowing->to_ns;
		rc = print_saved(
			a, ops, context,
			&(struct results){ .stream = stream,
					   .totals = totals,
					   .from_ns = narrowing->from_ns,
					   .to_ns = to_ns && to_ns < end_ns ? to_ns : end_ns,
					   .is_last = true,
					   .out = stdout,
					   .notes = stderr },
			&err);
	}
	if (rc == 0)
		verdict_warn(stream);
	int status = rc < 0 ? cli_fail(cli, &err) : verdict_status(stream, cli);
	totals_close(totals);
	stream_close(stream);
	free(phase);
	return status;
}
