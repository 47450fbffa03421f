/*
 * encoder.h: the sink that fills a capture's outbox. Every client gets the plain values. One that
 * asked for extensions also gets, in extension frames, whatever the plain ones cannot say exactly.
 */
#pragma once

#include "daemon/collectors/source.h"

struct encoder;

/* Borrows env. */
int encoder_open(struct encoder **out, const struct source_env *env, struct error *err);
void encoder_close(struct encoder *e);

struct sink encoder_sink(struct encoder *e);

/* Tells the encoder how wide the bins now are. */
void encoder_set_bin(struct encoder *e, uint64_t width_ns);

/* Whether memory ran out, so that something was not sent. */
bool encoder_failed(const struct encoder *e);
