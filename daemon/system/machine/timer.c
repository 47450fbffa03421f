/* timer.c: machine_timer_hz(), which each architecture answers in its own way. */
#include "daemon/system/machine/machine.h"

#if defined(__aarch64__)

uint64_t machine_timer_hz(void)
{
	uint64_t hz;
	__asm__ volatile("mrs %0, cntfrq_el0" : "=r"(hz));
	return hz;
}

#elif defined(__arm__) && __ARM_ARCH >= 7

#include <sys/auxv.h>

#define HAS_EVENT_STREAM (1UL << 21)

uint64_t machine_timer_hz(void)
{
	/* Older cores have no generic timer, and trap the read. The event stream implies one. */
	if (!(getauxval(AT_HWCAP) & HAS_EVENT_STREAM))
		return 0;

	uint32_t hz;
	__asm__ volatile("mrc p15, 0, %0, c14, c0, 0" : "=r"(hz));
	return hz;
}

#elif defined(__x86_64__) || defined(__i386__)

#include <x86intrin.h>

#include "support/clock.h"

#define CALIBRATION_NS 4000000
#define READING_ATTEMPTS 16

struct timer_reading {
	uint64_t ticks;
	uint64_t time_ns;
};

/* Of several attempts, the one least disturbed between its two counter reads. */
static struct timer_reading read_both(void)
{
	struct timer_reading best = { 0 };
	uint64_t narrowest = UINT64_MAX;
	for (int i = 0; i < READING_ATTEMPTS; i++) {
		uint64_t before = __rdtsc();
		uint64_t time_ns = clock_now_ns();
		uint64_t width = __rdtsc() - before;
		if (width < narrowest) {
			narrowest = width;
			best = (struct timer_reading){ before + width / 2, time_ns };
		}
	}
	return best;
}

/* The kernel does not export its figure, and few CPUs state theirs, so it is measured. */
uint64_t machine_timer_hz(void)
{
	struct timer_reading first = read_both();
	nanosleep(&(struct timespec){ .tv_nsec = CALIBRATION_NS }, NULL);
	struct timer_reading last = read_both();
	if (last.ticks <= first.ticks || last.time_ns <= first.time_ns)
		return 0;

	/* The measurement is good to about five digits. */
	double per_ns = (double)(last.ticks - first.ticks) / (double)(last.time_ns - first.time_ns);
	return (uint64_t)(per_ns * 1e4 + 0.5) * 100000;
}

#else

uint64_t machine_timer_hz(void)
{
	return 0;
}

#endif
