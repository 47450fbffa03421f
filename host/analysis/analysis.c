#include "host/analyses/analysis.h"

#include <inttypes.h>
#include <time.h>

#include "host/common/json.h"
#include "host/common/verdict.h"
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
	return a->cli.command && !a->cli.target && !a->all_cpus;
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

static void print_json(struct run *run, const struct results *r)
{
	const struct cli *cli = &run->analysis->cli;
	json_t *object = json_object();
	json_put(object, "command", json_string(cli->name));
	json_put(object, "capture", json_capture(r->stream));
	json_put(object, "from_ns", json_u64(r->from_ns));
	json_put(object, "to_ns", json_u64(r->to_ns));
	json_put(object, cli->name, run->ops->json(run->context, r));
	json_put(object, "verdict", verdict_json(r->stream));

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
	totals_reset(run->totals);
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

	if (start(&run, &plan, &err) < 0 || live_run(run.live, on_interval, &run, &err) < 0) {
		status = cli_fail(&a->cli, &err);
	} else if (run.output_rc < 0) {
		status = cli_fail(&a->cli, &run.output_error);
	} else {
		verdict_warn(live_stream(run.live));
		status = live_status(run.live);
	}
	live_close(run.live);
	totals_close(run.totals);
	plan_free(&plan);
	return status;
}
