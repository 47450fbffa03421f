/*
 * admission.h: what the listener and the server tell each other through their channel.
 * The server trusts none of it: any bit pattern is a valid offer, and can do no more than have an
 * allowed peer served, or end a dialogue that the listener could cut off anyway.
 */
#pragma once

#include <stdint.h>

/* Beside one plain client. */
#define LIMIT_GAVIAL_HOSTS 8

/* Those beyond the hosts being served are still handing their captures back to the kernel. */
#define HOST_SLOTS 16

/* Comes with a connection whose handshake has been answered, and gets one verdict. */
struct admission_offer {
	uint64_t since_ns; /* when that was */
	uint32_t extended;
	uint32_t hung_up; /* a bit for each slot whose host has */
};

enum admission_verdict {
	ADMISSION_NONE, /* answers no offer: the hosts have changed, so one may fare better now */
	ADMISSION_SERVED,
	ADMISSION_WAIT,
	ADMISSION_BUSY,
	ADMISSION_DROP,
};

struct admission_reply {
	uint64_t again_ns; /* with ADMISSION_WAIT: when to offer it again */
	uint32_t occupied; /* a bit for each slot whose host is being served */
	uint16_t verdict;
	uint16_t slot; /* with ADMISSION_SERVED */
};

_Static_assert(HOST_SLOTS <= 32 && HOST_SLOTS > LIMIT_GAVIAL_HOSTS,
	       "each host has a slot and a bit");
