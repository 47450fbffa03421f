/* known_work.h: work of a known number of arm64 instructions, for a module or a program. */
#ifndef KNOWN_WORK_H
#define KNOWN_WORK_H

void known_work(long units);

/* A unit is 500,000 instructions: two for each turn of the loop. */
__attribute__((noipa)) void known_work(long units)
{
	long turns = units * 250000 + 1;

	__asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
}

#endif
