#include "protocol/trigger_mark.h"

#include <inttypes.h>
#include <string.h>

#include "support/text.h"

void trigger_mark_write(const struct trigger_mark *mark, struct buffer *out)
{
	buffer_printf(out, "%" PRIu64 " %s\n%s", mark->time_ns, mark->cause, mark->words);
}

bool trigger_mark_read(struct trigger_mark *mark, char *text)
{
	const char *time = strsep(&text, " ");
	mark->cause = strsep(&text, "\n");
	mark->words = text;
	return text && text_to_u64(time, &mark->time_ns) && mark->time_ns <= INT64_MAX;
}
