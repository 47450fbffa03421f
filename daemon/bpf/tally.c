#include "daemon/bpf/tally.h"

static uint64_t read_word(const uint64_t *word)
{
	return __atomic_load_n(word, __ATOMIC_RELAXED);
}

static uint64_t gain(const uint64_t *word, uint64_t *taken)
{
	uint64_t before = *taken;
	*taken = read_word(word);
	return *taken - before;
}

static uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/*
 * The newest bin may be caught in the middle of a hit. Each word stands alone, so the rest of that
 * hit simply comes with the next call.
 */
static bool take_bin(const struct tally_bin *bin, size_t sum_count, struct tally_reader *reader,
		     struct sums *out)
{
	out->hits = gain(&bin->hits, &reader->hits);
	bool grew = out->hits != 0;
	for (size_t i = 0; i < sum_count; i++) {
		out->values[i] = (int64_t)gain(&bin->sums[i], &reader->sums[i]);
		grew = grew || out->values[i] != 0;
	}

	out->first_ns = later(read_word(&bin->first_ns), reader->last_ns);
	out->last_ns = later(read_word(&bin->last_ns), out->first_ns);
	reader->last_ns = out->last_ns;
	return grew;
}

void tally_take(struct tally *tally, const struct tally_shape *shape, struct tally_reader *reader,
		void (*visit)(void *argument, const struct sums *sums), void *argument)
{
	const uint8_t *bins = (const uint8_t *)(tally + 1);
	uint64_t head = __atomic_load_n(&tally->head, __ATOMIC_ACQUIRE);

	for (uint64_t at = tally->tail;; at++) {
		const void *bin = bins + (size_t)(at % shape->bin_count) * tally_bin_bytes(shape);
		struct sums sums;
		if (take_bin(bin, shape->sum_count, reader, &sums))
			visit(argument, &sums);
		if (at == head)
			break;
		*reader = (struct tally_reader){ 0 };
	}
	__atomic_store_n(&tally->tail, head, __ATOMIC_RELEASE);
}
