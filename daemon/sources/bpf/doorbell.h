/* doorbell.h: lets a program wake the daemon, by writing to a BPF ring buffer that nobody reads. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "support/error.h"

/* All zero is closed. The map's descriptor polls readable from a ring until it is answered. */
struct doorbell {
	uint64_t *read_position;
	uint64_t *write_position;
};

/* The `entries` of the map. */
uint32_t doorbell_bytes(void);

int doorbell_open(struct doorbell *bell, int map_fd, struct error *err);
void doorbell_answer(const struct doorbell *bell);
void doorbell_close(struct doorbell *bell);
