/* A wait that is read has steps that name its causes, and is read the same once written again. */
#include <stdlib.h>

#include "events/meters/wait.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct wait wait, again;
	struct buffer bytes = { 0 };
	if (!wait_read(&wait, data, size))
		return 0;

	for (size_t i = 0; i < wait.step_count; i++)
		if (wait.steps[i].cause >= wait.cause_count)
			abort();
	wait_write(&wait, &bytes);
	if (!wait_read(&again, bytes.data, bytes.length) || again.length_ns != wait.length_ns)
		abort();
	buffer_free(&bytes);
	return 0;
}
