#include "support/distribution.h"

#include <stdlib.h>
#include <string.h>

#include "support/array.h"

#define SUB_BUCKETS (1U << DISTRIBUTION_SUB_BITS)
#define KEY_COUNT (2 * DISTRIBUTION_MAX_KEY + 1)

/* Rounded up: 1/64, and a third, since an octave's values are placed at 4/3 of its least. */
#define FINE_ERROR 0.016
#define COARSE_ERROR 0.34

static unsigned shift_of(int32_t key)
{
	unsigned size = (unsigned)abs(key);
	return size < SUB_BUCKETS ? 0 : size / SUB_BUCKETS - 1;
}

static uint64_t least_size(int32_t key)
{
	unsigned shift = shift_of(key);
	return (uint64_t)((unsigned)abs(key) - shift * SUB_BUCKETS) << shift;
}

static uint64_t greatest_size(int32_t key)
{
	return least_size(key) + ((UINT64_C(1) << shift_of(key)) - 1);
}

static struct wide with_sign_of(int32_t key, uint64_t size)
{
	return key < 0 ? (struct wide){ -size, UINT64_MAX } : wide_from_u64(size);
}

struct wide distribution_key_least(int32_t key)
{
	return with_sign_of(key, key < 0 ? greatest_size(key) : least_size(key));
}

struct wide distribution_key_greatest(int32_t key)
{
	return with_sign_of(key, key < 0 ? least_size(key) : greatest_size(key));
}

/* The first bucket whose key is not below this one. Keys are unpredictable, so it has no branch. */
static inline size_t place_of(const struct distribution *d, int32_t key)
{
	size_t first = 0;
	for (size_t left = d->bucket_count; left > 1; left -= left / 2)
		first += d->buckets[first + left / 2 - 1].key < key ? left / 2 : 0;
	return first + (d->bucket_count && d->buckets[first].key < key);
}

static bool reserve(struct distribution *d, size_t count)
{
	return count <= d->capacity ||
	       array_reserve(&d->buckets, &d->capacity, count, sizeof(*d->buckets));
}

static inline bool count_in(struct distribution *d, int32_t key, uint64_t count)
{
	size_t place = place_of(d, key);
	if (place < d->bucket_count && d->buckets[place].key == key) {
		d->buckets[place].count += count;
	} else {
		if (!reserve(d, d->bucket_count + 1))
			return false;
		struct distribution_bucket *at = &d->buckets[place];
		memmove(at + 1, at, (d->bucket_count++ - place) * sizeof(*at));
		*at = (struct distribution_bucket){ key, count };
	}
	d->count += count;
	return true;
}

bool distribution_add_to_bucket(struct distribution *d, int32_t key, uint64_t count)
{
	return count_in(d, key, count);
}

/* The keys that occur, as bits. */
struct key_set {
	uint64_t words[KEY_COUNT / 64 + 1];
	size_t count;
	unsigned last_word;
};

static inline void key_set_add(struct key_set *set, int32_t key)
{
	unsigned bit = (unsigned)(key + DISTRIBUTION_MAX_KEY);
	set->count += ~set->words[bit / 64] >> bit % 64 & 1;
	set->words[bit / 64] |= UINT64_C(1) << bit % 64;
	set->last_word = bit / 64 > set->last_word ? bit / 64 : set->last_word;
}

/* Spreads the buckets out from the last, so that the new ones fit in between. */
bool distribution_batch_settle(struct distribution_batch *b)
{
	struct distribution *d = &b->distribution;
	size_t waiting = b->waiting;
	struct key_set set = { 0 };
	b->waiting = 0;
	for (size_t i = 0; i < d->bucket_count; i++)
		key_set_add(&set, d->buckets[i].key);
	for (size_t i = 0; i < waiting; i++)
		key_set_add(&set, b->keys[i]);
	if (!reserve(d, set.count)) {
		distribution_clear(d);
		return false;
	}

	uint16_t places[KEY_COUNT];
	struct distribution_bucket *buckets = d->buckets;
	size_t old = d->bucket_count;
	for (size_t place = set.count, word = set.last_word; place; word--) {
		for (uint64_t bits = set.words[word]; bits;) {
			unsigned bit = 63U - (unsigned)__builtin_clzll(bits);
			int32_t key = (int32_t)(word * 64 + bit) - DISTRIBUTION_MAX_KEY;
			bits ^= UINT64_C(1) << bit;
			uint64_t count =
				old && buckets[old - 1].key == key ? buckets[--old].count : 0;
			buckets[--place] = (struct distribution_bucket){ key, count };
			places[word * 64 + bit] = (uint16_t)place;
		}
	}
	for (size_t i = 0; i < waiting; i++)
		buckets[places[b->keys[i] + DISTRIBUTION_MAX_KEY]].count++;
	d->bucket_count = set.count;
	return true;
}

bool distribution_add(struct distribution *d, uint64_t value)
{
	if (!count_in(d, distribution_key(value, d->is_signed), 1))
		return false;
	distribution_widen(d, d->count == 1, value, value);
	d->sum_ns += value;
	return true;
}

bool distribution_merge(struct distribution *into, const struct distribution *from)
{
	if (!from->count)
		return true;
	if (!reserve(into, into->bucket_count + from->bucket_count))
		return false;
	if (!into->count)
		into->is_signed = from->is_signed;
	distribution_widen(into, !into->count, from->min_ns, from->max_ns);
	into->sum_ns += from->sum_ns;
	into->is_coarse |= from->is_coarse;
	for (size_t i = 0; i < from->bucket_count; i++)
		count_in(into, from->buckets[i].key, from->buckets[i].count);
	return true;
}

struct distribution distribution_of_one(uint64_t value, bool is_signed,
					struct distribution_bucket *bucket)
{
	*bucket = (struct distribution_bucket){ distribution_key(value, is_signed), 1 };
	return (struct distribution){ .count = 1,
				      .sum_ns = value,
				      .min_ns = value,
				      .max_ns = value,
				      .is_signed = is_signed,
				      .buckets = bucket,
				      .bucket_count = 1 };
}

void distribution_clear(struct distribution *d)
{
	*d = (struct distribution){ .is_signed = d->is_signed,
				    .buckets = d->buckets,
				    .capacity = d->capacity };
}

void distribution_free(struct distribution *d)
{
	if (d->capacity)
		free(d->buckets);
	*d = (struct distribution){ 0 };
}

size_t distribution_flat_bytes(const struct distribution *d)
{
	return sizeof(*d) + d->bucket_count * sizeof(*d->buckets);
}

void distribution_flatten(const struct distribution *d, void *flat)
{
	struct distribution *copy = flat;
	*copy = *d;
	if (d->bucket_count)
		memcpy(copy + 1, d->buckets, d->bucket_count * sizeof(*d->buckets));
}

struct distribution distribution_view(const void *flat)
{
	struct distribution view = *(const struct distribution *)flat;
	view.buckets = (struct distribution_bucket *)((uintptr_t)flat + sizeof(view));
	view.capacity = 0;
	return view;
}

struct wide distribution_percentile(const struct distribution *d, unsigned thousandths)
{
	struct wide min = wide_from((int64_t)d->min_ns, !d->is_signed);
	struct wide max = wide_from((int64_t)d->max_ns, !d->is_signed);
	uint64_t rank =
		d->count / 1000 * thousandths + (d->count % 1000 * thousandths + 999) / 1000;
	if (rank <= 1)
		return min;
	if (rank >= d->count)
		return max;

	const struct distribution_bucket *bucket = d->buckets;
	for (; rank > bucket->count; bucket++)
		rank -= bucket->count;
	struct wide value = with_sign_of(bucket->key, least_size(bucket->key));
	return wide_less(value, min) ? min : wide_less(max, value) ? max : value;
}

double distribution_error(const struct distribution *d)
{
	return d->is_coarse ? COARSE_ERROR : FINE_ERROR;
}

uint64_t distribution_mean_ns(const struct distribution *d)
{
	if (!d->count)
		return 0;
	return d->sum_ns / d->count + (d->sum_ns % d->count >= d->count - d->count / 2);
}

bool distribution_next_octave(const struct distribution *d, size_t *place,
			      struct distribution_octave *out)
{
	if (*place == d->bucket_count)
		return false;
	int32_t key = d->buckets[*place].key;
	unsigned octave = distribution_octave(least_size(key));
	uint64_t near = key < 0 ? UINT64_C(1) << octave : distribution_octave_least(octave);
	uint64_t far = distribution_octave_greatest(octave);
	*out = (struct distribution_octave){ .octave = octave,
					     .is_negative = key < 0,
					     .least = with_sign_of(key, key < 0 ? far : near),
					     .greatest = with_sign_of(key, key < 0 ? near : far) };

	int32_t last = key < 0 ? -distribution_key(near, false) : distribution_key(far, false);
	while (*place < d->bucket_count && d->buckets[*place].key <= last)
		out->count += d->buckets[(*place)++].count;
	return true;
}
