#include "daemon/sources/pmu/open.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/sources/perf/access.h"
#include "support/doctor_hint.h"

/* config3 and config4 are newer than some headers. An older kernel takes them if they are 0. */
#define CONFIG3_OFFSET 128
#define LATER_WORDS (PMU_CONFIG_WORDS - 3)

union long_attr {
	struct perf_event_attr attr;
	uint8_t bytes[CONFIG3_OFFSET + LATER_WORDS * sizeof(uint64_t)];
};

static void describe(union long_attr *a, const struct pmu_choice *choice,
		     const struct pmu_part *part)
{
	a->attr = perf_attr(part->type, part->config[0]);
	a->attr.size = sizeof(a->bytes);
	a->attr.config1 = part->config[1];
	a->attr.config2 = part->config[2];
	memcpy(a->bytes + CONFIG3_OFFSET, &part->config[3], LATER_WORDS * sizeof(uint64_t));
	a->attr.exclude_user = !choice->user;
	a->attr.exclude_kernel = !choice->kernel;
	a->attr.exclude_hv = !choice->user || !choice->kernel;
}

static int explain(const struct pmu_choice *choice, const struct machine *machine,
		   const struct perf_event_attr *attr, pid_t tid, int code, struct error *err)
{
	bool is_refusal = code == -ENOENT || code == -EINVAL || code == -EOPNOTSUPP;
	if (code == -EMFILE)
		return error_set(
			err, EMFILE,
			"it needs a descriptor for each thread and CPU; raise `ulimit -n`");
	if (code == -E2BIG)
		return error_set(err, E2BIG, "this kernel lacks the config word that it needs");
	if (is_refusal && choice->is_generic)
		return error_set(
			err, -code,
			"the CPUs have no PMU, or it lacks this event; a virtual machine "
			"needs one passed through, and a board one in its device tree" DOCTOR_HINT);
	if (is_refusal && attr->exclude_hv)
		return error_set(
			err, -code,
			"the PMU refuses it; it may not tell user mode from the kernel, so "
			"try it without u or k");
	if (is_refusal)
		return error_set(err, -code, "the PMU refuses it; see its manual for the terms");

	int rc = perf_open_explain(machine, attr, tid, code, err);
	if (tid >= 0 && choice->kernel && perf_access_probe(machine) == PERF_ACCESS_USER)
		error_append(err, "; or count user mode alone, as in cycles:u");
	return rc;
}

int pmu_open(const struct pmu_choice *choice, const struct pmu_part *part,
	     const struct machine *machine, struct pmu_subject subject, struct error *err)
{
	if (part && part->is_shared && subject.tid >= 0)
		return error_set(err, EINVAL,
				 "its PMU serves several CPUs, and cannot follow a program; watch "
				 "the whole machine, with gavial's -a or gatord's -S yes");

	union long_attr a;
	memset(&a, 0, sizeof(a));
	if (part)
		describe(&a, choice, part);
	else
		a.attr = perf_attr_dummy();
	a.attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	a.attr.disabled = 1;
	a.attr.inherit = subject.inherit;
	a.attr.enable_on_exec = subject.on_exec;

	long fd = syscall(SYS_perf_event_open, &a, subject.tid, (int)subject.cpu, -1,
			  PERF_FLAG_FD_CLOEXEC);
	if (fd >= 0)
		return (int)fd;
	return explain(choice, machine, &a.attr, subject.tid, error_result(errno), err);
}
