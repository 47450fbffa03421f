/* pmu_events.c: what the events of a PMU are called. */
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/sources/perf/pmu.h"
#include "support/file.h"
#include "support/text.h"

static const struct pmu_event generic_events[] = {
	{ 0, "Cycles", "CPU cycles", "Cycles of the core's clock" },
	{ 1, "Instructions", "Executed", "Instructions that completed" },
	{ 2, "Cache", "References", "Accesses to the last-level cache" },
	{ 3, "Cache", "Misses", "Accesses that missed the last-level cache" },
	{ 4, "Branches", "Executed", "Branch instructions that completed" },
	{ 5, "Branches", "Mispredicted", "Branches that were predicted wrongly" },
	{ 6, "Cycles", "Bus cycles", "Cycles of the bus clock" },
	{ 7, "Stalls", "Front end", "Cycles in which no instruction was supplied" },
	{ 8, "Stalls", "Back end", "Cycles in which no instruction could be accepted" },
	{ 9, "Cycles", "Reference cycles",
	  "Cycles of a clock that frequency scaling leaves alone" },
};

/* The common events of the Arm architecture, which have these numbers on every core. */
static const struct pmu_event arm_events[] = {
	{ 0x00, "Software", "Increment", "Writes to the software increment register" },
	{ 0x01, "L1 instruction cache", "Refill", "Fetches that missed the level 1 cache" },
	{ 0x02, "L1 instruction TLB", "Refill", "Fetches that missed the level 1 TLB" },
	{ 0x03, "L1 data cache", "Refill", "Loads and stores that missed the level 1 cache" },
	{ 0x04, "L1 data cache", "Access", "Loads and stores that looked in the level 1 cache" },
	{ 0x05, "L1 data TLB", "Refill", "Loads and stores that missed the level 1 TLB" },
	{ 0x06, "Instructions", "Loads", "Instructions that read memory and completed" },
	{ 0x07, "Instructions", "Stores", "Instructions that wrote memory and completed" },
	{ 0x08, "Instructions", "Executed", "Instructions that completed" },
	{ 0x09, "Exceptions", "Taken", "Interrupts, faults and system calls" },
	{ 0x0a, "Exceptions", "Returns", "Returns from an exception" },
	{ 0x0b, "Instructions", "Context id writes", "Writes to the context id register" },
	{ 0x0c, "Branches", "PC writes", "Instructions that changed the program counter" },
	{ 0x0d, "Branches", "Immediate", "Branches to a fixed address that completed" },
	{ 0x0e, "Branches", "Returns", "Returns from a procedure that completed" },
	{ 0x0f, "Memory", "Unaligned access", "Unaligned loads and stores that completed" },
	{ 0x10, "Branches", "Mispredicted", "Branches predicted wrongly or not at all" },
	{ 0x11, "Cycles", "CPU cycles", "Cycles of the core's clock" },
	{ 0x12, "Branches", "Predictable", "Branches that the predictor was able to handle" },
	{ 0x13, "Memory", "Access", "Loads and stores" },
	{ 0x14, "L1 instruction cache", "Access", "Fetches that looked in the level 1 cache" },
	{ 0x15, "L1 data cache", "Write-back", "Lines written out of the level 1 cache" },
	{ 0x16, "L2 data cache", "Access", "Accesses that looked in the level 2 cache" },
	{ 0x17, "L2 data cache", "Refill", "Accesses that missed the level 2 cache" },
	{ 0x18, "L2 data cache", "Write-back", "Lines written out of the level 2 cache" },
	{ 0x19, "Bus", "Access", "Transfers between the core and the rest of the system" },
	{ 0x1a, "Memory", "Error", "Parity and ECC errors in the core's own memories" },
	{ 0x1b, "Instructions", "Speculated", "Instructions started, whether or not completed" },
	{ 0x1c, "Instructions", "Table base writes", "Writes to a translation table base" },
	{ 0x1d, "Cycles", "Bus cycles", "Cycles of the bus clock" },
	{ 0x21, "Branches", "Executed", "Branch instructions that completed" },
	{ 0x22, "Branches", "Mispredicted, completed", "Completed branches predicted wrongly" },
	{ 0x23, "Stalls", "Front end", "Cycles in which no instruction was supplied" },
	{ 0x24, "Stalls", "Back end", "Cycles in which no instruction could be accepted" },
};

/* Without a list from the kernel, only the events that date from Armv7 are assumed. */
#define LAST_ARMV7_EVENT 0x1d

/* Every kernel has names for these of Armv8's events, and so lists those that the core has. */
#define FIRST_LISTED_EVENT 0x01
#define LAST_LISTED_EVENT 0x30
#define UNLISTED_CHAIN_EVENT 0x1e

struct listed {
	uint64_t number;
	char name[64];
};

struct pmu_listing {
	ARRAY(struct listed) events;
};

static int by_number(const void *left, const void *right)
{
	uint64_t a = ((const struct listed *)left)->number;
	uint64_t b = ((const struct listed *)right)->number;
	return (a > b) - (a < b);
}

/* The kernel lists the events that the core implements, each in a file such as "event=0x0011". */
static void read_listing(struct pmu_listing *listing, const struct pmu *pmu,
			 const struct machine *machine)
{
	char folder[PATH_MAX];
	text_format(folder, sizeof(folder), "%s" PMU_DEVICES "/%s/events", machine->root,
		    pmu->device);
	DIR *events = opendir(folder);
	if (!events)
		return;

	for (const struct dirent *entry; (entry = readdir(events));) {
		struct listed event;
		char path[PATH_MAX];
		char line[64];
		if (text_format(path, sizeof(path), "%s/%s", folder, entry->d_name) &&
		    file_read_line(path, line, sizeof(line)) == 0 &&
		    text_starts_with(line, "event=") &&
		    text_to_u64(line + strlen("event="), &event.number) &&
		    text_format(event.name, sizeof(event.name), "%s", entry->d_name) &&
		    !array_push(&listing->events, event))
			break;
	}
	closedir(events);
	if (listing->events.count)
		qsort(listing->events.items, listing->events.count, sizeof(struct listed),
		      by_number);
}

static struct pmu_event describe_arm(const struct listed *listed)
{
	for (size_t i = 0; i < ARRAY_SIZE(arm_events); i++)
		if (arm_events[i].number == listed->number)
			return arm_events[i];
	return (struct pmu_event){ listed->number, "PMU", listed->name,
				   "See the core's technical reference manual under this name" };
}

void pmu_list_events(const struct pmu *pmu, const struct machine *machine,
		     void (*visit)(void *argument, const struct pmu_event *event), void *argument)
{
	if (!pmu->is_arm) {
		for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++)
			visit(argument, &generic_events[i]);
		return;
	}
	if (pmu->is_armv6)
		return;

	struct pmu_listing listing = { 0 };
	read_listing(&listing, pmu, machine);
	for (size_t i = 0; i < listing.events.count; i++) {
		struct pmu_event event = describe_arm(&listing.events.items[i]);
		visit(argument, &event);
	}
	for (size_t i = 0; !listing.events.count && arm_events[i].number <= LAST_ARMV7_EVENT; i++)
		visit(argument, &arm_events[i]);
	free(listing.events.items);
}

enum pmu_support pmu_supports(const struct pmu *pmu, const struct machine *machine, uint64_t event)
{
	/* The kernel refuses a generic event that it cannot map. */
	if (!pmu->is_arm)
		return event < PERF_COUNT_HW_MAX ? PMU_HAS_EVENT : PMU_DOES_NOT_SAY;

	struct pmu_listing listing = { 0 };
	read_listing(&listing, pmu, machine);
	bool would_list = listing.events.count && !text_starts_with(pmu->device, "armv7") &&
			  event >= FIRST_LISTED_EVENT && event <= LAST_LISTED_EVENT &&
			  event != UNLISTED_CHAIN_EVENT;
	enum pmu_support support = would_list ? PMU_LACKS_EVENT : PMU_DOES_NOT_SAY;
	for (size_t i = 0; i < listing.events.count; i++)
		if (listing.events.items[i].number == event)
			support = PMU_HAS_EVENT;
	free(listing.events.items);
	return support;
}
