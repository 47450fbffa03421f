/* capture_checks.c: the checks that make a short capture: probes, BPF and each collector. */
#include <inttypes.h>

#include "daemon/modes/doctor/exam.h"
#include "daemon/sources/bpf/loader.h"
#include "daemon/system/machine/namespaces.h"
#include "support/text.h"

static int capture(struct exam *e, struct short_plan plan, struct short_result *out,
		   struct error *err)
{
	return short_capture_run(e->daemon, e->tracing, &plan, out, err);
}

static void judge(struct exam *e, const struct short_result *r)
{
	char count[128];
	text_format(count, sizeof(count), "counted %" PRIu64 " of %" PRIu64 " calls on %u CPU%s%s",
		    r->seen, r->made, r->cpus, text_plural(r->cpus),
		    r->seen == r->made && !r->is_exact ? ", but with wrong CPUs or values" : "");

	if (r->is_exact && !*r->notice.text) {
		exam_pass(e, "%s", count);
	} else if (r->is_exact) {
		exam_warn(e, "captures may be marked incomplete", "%s, but %s", count,
			  r->notice.text);
	} else if (*r->notice.text) {
		exam_missing(e, "%s: %s", count, r->notice.text);
	} else {
		exam_warn(e, "a result may be wrong and yet be called complete",
			  "%s, and saw no loss; report this as a bug, with the output of `gavial "
			  "doctor --json`",
			  count);
		e->checks[e->now].status = DOCTOR_FAILED;
	}
}

static void try_collector(struct exam *e, enum collector_choice collector)
{
	struct short_result result;
	struct error why;
	int rc = capture(e, (struct short_plan){ collector, true, NULL }, &result, &why);
	if (rc < 0)
		exam_refused(e, rc, &why, NULL);
	else
		judge(e, &result);
}

void examine_capture_ftrace(struct exam *e)
{
	try_collector(e, COLLECTOR_FTRACE);
}

void examine_capture_perf(struct exam *e)
{
	try_collector(e, COLLECTOR_PERF);
}

/* A probe has no field to know the load by, so its thread is followed. */
static int try_probe(struct exam *e, const char *function, struct error *why)
{
	struct short_result result;
	enum collector_choice collector =
		e->is_missing[EXAM_PERF] ? COLLECTOR_FTRACE : COLLECTOR_PERF;
	if (collector == COLLECTOR_FTRACE && !in_initial_pid_namespace()) {
		exam_blame(e, EXAM_PERF);
		return 0;
	}

	int rc = capture(e, (struct short_plan){ collector, false, function }, &result, why);
	if (rc == 0)
		judge(e, &result);
	return rc;
}

void examine_kprobes(struct exam *e)
{
	struct error why;
	int rc = try_probe(e, LOAD_KERNEL_FUNCTION, &why);
	if (rc == -ENOENT && strstr(why.text, LOAD_KERNEL_FUNCTION))
		exam_skip(e,
			  "the kernel has kprobes, but no " LOAD_KERNEL_FUNCTION " to try one on");
	else if (rc < 0)
		exam_refused(e, rc, &why, NULL);
	else if (e->checks[EXAM_KPROBES].status == DOCTOR_FAILED)
		/* Without debugfs, a capture cannot see that switch. */
		e->checks[EXAM_KPROBES].advice = arena_printf(
			&e->arena,
			"mount debugfs, and write 1 to /sys/kernel/debug/kprobes/enabled. "
			"If it is 1 already, %s",
			e->checks[EXAM_KPROBES].advice);
}

void examine_uprobes(struct exam *e)
{
	struct error why;
	int rc = try_probe(e, LOAD_STATIC_PROBE, &why);
	if (rc == -ENOTSUP && strstr(why.text, "instruction set"))
		exam_skip(e, "the kernel has uprobes, but not for a 32-bit program such as this "
			     "gatord");
	else if (rc < 0)
		exam_refused(e, rc, &why, NULL);
}

void examine_btf(struct exam *e)
{
	if (access(LOADER_KERNEL_TYPES, F_OK) == 0)
		exam_pass(e, "the kernel describes its types");
	else
		exam_missing(e, "there is no " LOADER_KERNEL_TYPES "; build the kernel with "
				"CONFIG_DEBUG_INFO_BTF. BPF also needs 64 bits and Linux 5.17");
}

void examine_bpf(struct exam *e)
{
	const struct machine *machine = &e->daemon->machine;
	unsigned least_minor = machine->architecture == KERNEL_ARM64 ? 18 : 17;
	struct short_plan plan = { COLLECTOR_AUTO, !in_initial_pid_namespace(), NULL };
	struct error why;

	int rc = capture(e, plan, &e->by_bpf, &why);
	if (rc == 0)
		exam_pass(e, "the programs load and are compiled");
	else if (!machine_kernel_at_least(machine, 5, least_minor))
		exam_missing(e, "this kernel is too old for the programs; they need Linux 5.%u",
			     least_minor);
	else if (rc == -EPERM && (!e->is_privileged || e->is_missing[EXAM_LOCKDOWN]))
		exam_refused(e, rc, &why, NULL);
	else if (rc == -ENOTSUP)
		exam_missing(e, "%s", why.text);
	else if (e->is_missing[EXAM_LOCKDOWN])
		exam_blame(e, EXAM_LOCKDOWN);
	else
		exam_missing(e,
			     "%s; the kernel needs CONFIG_BPF_SYSCALL, CONFIG_BPF_JIT and "
			     "CONFIG_BPF_EVENTS, and any seccomp profile or security module must "
			     "allow bpf()",
			     why.text);
}

void examine_capture_bpf(struct exam *e)
{
	if (in_initial_pid_namespace())
		judge(e, &e->by_bpf);
	else
		exam_blame(e, EXAM_CONTAINER);
}
