#include "host/commands/export/format.h"

#include <inttypes.h>

#include "host/results/verdict.h"
#include "host/text/number.h"

uint64_t export_bin_ns(const struct export_job *job)
{
	const struct stream_info *info = stream_info(job->stream);
	uint64_t recorded_ns = info->has_resolution ? info->resolution_ns : 0;
	return job->choice->bin_ns > recorded_ns ? job->choice->bin_ns : recorded_ns;
}

uint64_t export_end_ns(const struct export_job *job)
{
	uint64_t duration_ns = stream_info(job->stream)->duration_ns;
	return job->choice->to_ns < duration_ns ? job->choice->to_ns : duration_ns;
}

uint64_t export_boot_ns(const struct export_job *job, uint64_t time_ns)
{
	return stream_info(job->stream)->origin_boottime_ns + time_ns;
}

void export_describe_notice(struct buffer *out, const struct notice *notice)
{
	if (notice->kind == NOTICE_COARSENED) {
		buffer_printf(out, "bins widened to %s for a slow host; totals are exact",
			      notice->count ? number_duration(notice->count).text
					    : "the whole stretch");
		return;
	}

	struct losses one = { 0 };
	losses_add(&one, notice);
	verdict_brief(out, &one);
	losses_free(&one);
	if (notice->cpu != NO_CPU)
		buffer_printf(out, " on CPU %" PRIu32, notice->cpu);
	if (notice->text[0])
		buffer_printf(out, ": %s", notice->text);
}
