/* replay.c: runs a fuzz target on the files named, with any compiler. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/file.h"
#include "tests/fuzz/fuzz.h"

#pragma weak LLVMFuzzerInitialize

#define MAX_INPUT_BYTES (16U << 20)

static int replay(const struct buffer *input)
{
	/* A copy of the exact size lets AddressSanitizer see a read past the end. */
	uint8_t *copy = malloc(input->length ? input->length : 1);
	if (!copy)
		return -1;
	if (input->length)
		memcpy(copy, input->data, input->length);
	LLVMFuzzerTestOneInput(copy, input->length);
	free(copy);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fprintf(stderr, "usage: %s FILE...\n", argv[0]);
		return 2;
	}
	if (LLVMFuzzerInitialize)
		LLVMFuzzerInitialize(&argc, &argv);

	int rc = 0;
	for (int i = 1; i < argc && rc == 0; i++) {
		struct buffer input = { 0 };
		struct error err;

		fprintf(stderr, "%s\n", argv[i]);
		rc = file_read(argv[i], MAX_INPUT_BYTES, &input, &err);
		if (rc < 0)
			fprintf(stderr, "%s\n", err.text);
		else
			rc = replay(&input);
		buffer_free(&input);
	}
	return rc < 0;
}
