/* protobuf.h: the little of the protocol buffer encoding that a Perfetto trace needs. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "support/buffer.h"

/* A negative number is passed as the unsigned one with the same bits. */
void protobuf_integer(struct buffer *out, unsigned field, uint64_t value);
void protobuf_fixed64(struct buffer *out, unsigned field, uint64_t value);
void protobuf_double(struct buffer *out, unsigned field, double value);

/* Control characters and bytes that are not UTF-8 are spelt out. */
void protobuf_text(struct buffer *out, unsigned field, const char *text);

/* A nested message is begin, its fields, then end with what begin returned. */
size_t protobuf_begin(struct buffer *out, unsigned field);
void protobuf_end(struct buffer *out, size_t begun);
