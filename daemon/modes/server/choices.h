/* choices.h: what one host has delivered, and the documents and selection that follow from it. */
#pragma once

#include "daemon/cli/merge.h"
#include "daemon/survey.h"

/* Deliveries may come in any order, so the survey and selection are made only when needed. */
struct choices {
	const struct daemon *daemon;
	bool extended;
	struct session session;
	struct merged merged;
	bool delivered_configuration;
	bool has_configuration;
	struct configuration configuration;
	ARRAY(struct buffer) definitions;
	struct survey survey;
	const struct selection *selection;
};

/* Call choices_close() either way. */
int choices_open(struct choices *c, const struct daemon *d, bool extended, struct error *err);
void choices_close(struct choices *c);

#define CHOICES_DECLINED 1

/*
 * Each returns 0; CHOICES_DECLINED with the text of a NAK in err, when nothing has changed and the
 * host may go on; or a negative errno that ends the connection.
 */
int choices_deliver(struct choices *c, const void *bytes, size_t length, struct error *err);
int choices_answer(struct choices *c, const void *bytes, size_t length, struct buffer *out,
		   struct error *err);

/* Makes `survey` and `selection` valid, until the next delivery. */
int choices_select(struct choices *c, struct error *err);
