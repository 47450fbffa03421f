/* raw_encoder.h: the raw sink that fills a capture's outbox, with the frames of Arm's gatord. */
#pragma once

#include "daemon/output/encoder.h"
#include "daemon/output/raw_sink.h"

struct raw_encoder;

/* Borrows config, and the encoder of the same capture's values. */
int raw_encoder_open(struct raw_encoder **out, const struct encoder_config *config,
		     struct encoder *values, struct error *err);
void raw_encoder_close(struct raw_encoder *e);

struct raw_sink raw_encoder_sink(struct raw_encoder *e);
