/* The readers of /proc's tables and of users' value files. */
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/sources/polled/devices.h"
#include "daemon/sources/polled/value_file.h"
#include "support/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buffer copy = { 0 };
	buffer_add(&copy, data, size);
	const char *text = buffer_text(&copy);

	int64_t value;
	(void)meminfo_bytes(text, "MemFree", &value);
	(void)value_from_text(text, strlen(text), NULL, &value);
	for (enum device_kind kind = DEVICE_NETWORK; kind <= DEVICE_DISK; kind++) {
		struct devices devices = { .kind = kind, .root = "/nonexistent" };
		devices_update(&devices, text);
		devices_update(&devices, text);
		(void)devices_moved_bytes(&devices, DIRECTION_IN);
		free(devices.list.items);
	}
	buffer_free(&copy);
	return 0;
}
