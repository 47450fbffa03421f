#include "host/analyses/call_chain.h"

#include <linux/perf_event.h>

#include "support/array.h"
#include "support/text.h"

/* A record's common_flags, and its bits for a hard interrupt, a softirq and an NMI. */
#define FLAGS_OFFSET 2
#define INTERRUPT_FLAGS (0x08 | 0x10 | 0x40)

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; name && i < count; i++)
		if (text_starts_with(name, prefixes[i]))
			return true;
	return false;
}

static bool is_tracing(const struct place *place)
{
	static const char *const names[] = { "perf_trace_", "do_perf_trace_", "__traceiter_" };
	return starts_with_any(place->symbol, names, ARRAY_SIZE(names));
}

/* The outermost function of an interrupt, on x86, arm64, 32-bit Arm and RISC-V. */
static bool is_interrupt_entry(const struct place *place)
{
	static const char *const names[] = {
		"asm_sysvec_",
		"asm_common_interrupt",
		"asm_spurious_interrupt",
		"asm_exc_nmi",
		"end_repeat_nmi",
		"asm_fred_entrypoint_",
		"ret_from_intr",
		"apic_timer_interrupt",
		"el1h_64_irq",
		"el0t_64_irq",
		"el0t_32_irq",
		"el1_irq",
		"el0_irq",
		"__irq_svc",
		"__irq_usr",
		"ret_from_exception",
	};
	return place->in_kernel && starts_with_any(place->symbol, names, ARRAY_SIZE(names));
}

void call_chain_read(struct call_chain *chain, struct symbols *symbols, const struct hit *hit,
		     int32_t pid)
{
	bool in_kernel = true;
	bool is_return_address = false;

	chain->count = 0;
	chain->in_interrupt =
		hit->length > FLAGS_OFFSET && hit->data[FLAGS_OFFSET] & INTERRUPT_FLAGS;
	for (size_t i = 0; i < hit->depth && chain->count < CALL_CHAIN_MAX_FRAMES; i++) {
		uint64_t address = hit->stack[i];
		if (address >= PERF_CONTEXT_MAX) {
			in_kernel = address == PERF_CONTEXT_KERNEL;
			is_return_address = false;
			continue;
		}
		/* After a call that never returns, the next address is in another function. */
		address -= is_return_address;
		struct place place =
			in_kernel ? symbols_in_kernel(symbols, address)
				  : symbols_in_process(symbols, pid, address, hit->time_ns);
		/* Without frame pointers, the kernel's walk goes on through plain data. */
		if (!in_kernel && is_return_address && text_equal(place.object, PLACE_UNKNOWN))
			break;
		is_return_address = !is_interrupt_entry(&place);
		if (chain->count || !is_tracing(&place))
			chain->frames[chain->count++] = place;
	}
}

const struct place *call_chain_site(const struct call_chain *chain)
{
	for (size_t i = 1; chain->in_interrupt && i < chain->count; i++)
		if (is_interrupt_entry(&chain->frames[i - 1]) &&
		    !is_interrupt_entry(&chain->frames[i]))
			return &chain->frames[i];
	return chain->count ? &chain->frames[0] : NULL;
}

const struct place *call_chain_user_site(const struct call_chain *chain)
{
	for (size_t i = 0; i < chain->count; i++)
		if (!chain->frames[i].in_kernel)
			return &chain->frames[i];
	return NULL;
}
