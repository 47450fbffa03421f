/*
 * claims.h: how much of a scarce thing the other captures on this machine have taken, whichever
 * gatord runs them. A claim is a lock on so many bytes of a file of tracefs, so it ends with its
 * process. Without tracefs, every capture seems to be alone.
 */
#pragma once

#include <stdint.h>

enum claim_kind {
	CLAIM_RING_KIB,
	CLAIM_PMU_USERS,  /* 1 for a capture with any event on the CPUs' own PMU */
	CLAIM_PMU_PINNED, /* the counters that it keeps on each CPU, whatever runs there */
};

/* dir may be NULL. Returns a descriptor whose claims last until it is closed, or -1. */
int claims_open(const char *dir);

/* These take -1 too, and never block. */
void claims_stake(int fd, enum claim_kind kind, uint64_t amount);
uint64_t claims_of_others(int fd, enum claim_kind kind);
