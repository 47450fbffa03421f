#include "host/symbols/call_chain.h"

#include <linux/perf_event.h>
#include <string.h>

#include "support/array.h"
#include "support/text.h"

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; name && i < count; i++)
		if (*name == *prefixes[i] && text_starts_with(name, prefixes[i]))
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

/* Where programs and threads begin, in C libraries and in the runtimes of Go and Rust. */
static bool is_root(const struct place *place)
{
	static const char *const whole[] = { "main", "_start", "start", "clone", "clone3" };
	static const char *const starts[] = {
		"__libc_start_",   "libc_start_main", "start_thread",	     "__clone",
		"__pthread_start", "_dl_start",	      "runtime.goexit",	     "runtime.mstart",
		"runtime.mcall",   "runtime.rt0_go",  "runtime.systemstack", "std::rt::lang_start",
	};
	for (size_t i = 0; i < ARRAY_SIZE(whole); i++)
		if (text_equal(place->symbol, whole[i]))
			return true;
	return starts_with_any(place->symbol, starts, ARRAY_SIZE(starts));
}

bool call_chain_is_cut_short(const struct call_chain *chain)
{
	if (!call_chain_user_site(chain))
		return false;
	for (size_t i = chain->count; i-- > 0 && !chain->frames[i].in_kernel;)
		if (is_root(&chain->frames[i]))
			return false;

	/* A nameless frame may be the start, unless glibc was only calling itself. */
	const struct place *last = &chain->frames[chain->count - 1];
	return chain->count < 2 || last->symbol || last[-1].in_kernel ||
	       (last[-1].object == last->object && strstr(last->object, "/libc.so"));
}

enum cut_cause call_chain_cut_cause(const struct call_chain *chain,
				    const struct located_stack *stack)
{
	if (text_equal(call_chain_user_site(chain)->object, PLACE_UNKNOWN))
		return CUT_BY_UNKNOWN_CODE;
	size_t frames = 0;
	for (size_t i = 0; i < stack->depth; i++)
		frames += stack->words[i] < PERF_CONTEXT_MAX;
	return frames >= PERF_MAX_STACK_DEPTH ? CUT_BY_DEPTH : CUT_BY_FRAME_POINTERS;
}

void located_stack_add(struct located_stack *out, struct symbols *symbols, const uint64_t *stack,
		       size_t depth, int32_t pid, uint64_t time_ns)
{
	bool in_kernel = true;
	bool is_return_address = false;

	for (size_t i = 0; i < depth && out->depth < CALL_CHAIN_MAX_FRAMES; i++) {
		uint64_t word = stack[i];
		if (word >= PERF_CONTEXT_MAX) {
			in_kernel = word == PERF_CONTEXT_KERNEL;
			is_return_address = false;
		} else if (!in_kernel) {
			/* After a call that never returns, the next address is another function's.
			 */
			word = symbols_locate(symbols, pid, word - is_return_address, time_ns);
			/* Without frame pointers, the kernel's walk goes on through plain data. */
			if (is_return_address && !symbols_is_mapped(word))
				return;
			is_return_address = true;
		}
		out->words[out->depth++] = word;
	}
}

/* 32-bit Arm's unwinder gives the first frame twice. No call returns to where a hit happened. */
static bool repeats_first_frame(const uint64_t *words, size_t i)
{
	return i == 2 && words[0] == PERF_CONTEXT_KERNEL && words[1] == words[2];
}

static bool ends_context(const struct located_stack *stack, size_t i)
{
	return i + 1 == stack->depth || stack->words[i + 1] >= PERF_CONTEXT_MAX;
}

void call_chain_read(struct call_chain *chain, struct symbols *symbols,
		     const struct located_stack *stack)
{
	bool in_kernel = true;
	bool is_return_address = false;
	bool any_named = false;

	chain->count = 0;
	for (size_t i = 0; i < stack->depth; i++) {
		uint64_t word = stack->words[i];
		if (word >= PERF_CONTEXT_MAX) {
			in_kernel = word == PERF_CONTEXT_KERNEL;
			is_return_address = false;
			continue;
		}
		if (repeats_first_frame(stack->words, i))
			continue;
		struct place place = in_kernel
					     ? symbols_in_kernel(symbols, word - is_return_address)
					     : symbols_at_location(symbols, word);
		/* An unwinder that has lost its way in the kernel ends with a word of data. */
		if (in_kernel && any_named && !place.symbol && ends_context(stack, i)) {
			if (chain->count)
				continue;
			place.symbol = PLACE_UNKNOWN;
		}
		any_named |= place.symbol != NULL;
		is_return_address = !is_interrupt_entry(&place);
		if (chain->count || !is_tracing(&place))
			chain->frames[chain->count++] = place;
	}
}

const struct place *call_chain_site(const struct call_chain *chain, bool in_interrupt)
{
	for (size_t i = 1; in_interrupt && i < chain->count; i++)
		if (is_interrupt_entry(&chain->frames[i - 1]) &&
		    !is_interrupt_entry(&chain->frames[i]))
			return &chain->frames[i];
	return chain->count ? &chain->frames[0] : NULL;
}

bool call_chain_has_interrupt(const struct call_chain *chain)
{
	for (size_t i = 0; i < chain->count; i++)
		if (is_interrupt_entry(&chain->frames[i]))
			return true;
	return false;
}

const struct place *call_chain_user_site(const struct call_chain *chain)
{
	for (size_t i = 0; i < chain->count; i++)
		if (!chain->frames[i].in_kernel)
			return &chain->frames[i];
	return NULL;
}
