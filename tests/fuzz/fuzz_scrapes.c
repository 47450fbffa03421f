/* Whatever the HTTP server says, it gets a page for one exact message, and else nothing. */
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/output/metrics/scrapes.h"
#include "daemon/system/process/channel.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint32_t ask = SCRAPE_ASK;
	static const struct selection selection;
	static const struct machine machine;
	const struct registry_config config = { .selection = &selection, .machine = &machine };
	struct registry *registry;
	int ends[2];
	if (registry_open(&registry, &config, NULL) < 0 || channel_open(ends, NULL) < 0)
		abort();

	if (send(ends[1], data, size, 0) >= 0) {
		struct channel_message answer;
		bool asks = size == sizeof(ask) && memcmp(data, &ask, size) == 0;
		if ((scrapes_answer(ends[0], -1, registry) == SCRAPE_ASK) != asks ||
		    (channel_receive(ends[1], &answer, NULL, CHANNEL_NO_WAIT) == 0) != asks)
			abort();
	}
	close(ends[0]);
	close(ends[1]);
	registry_close(registry);
	return 0;
}
