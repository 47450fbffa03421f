/* choices.h: what one host has delivered, and the documents and selection that follow from it. */
#pragma once

#include "daemon/config/merge.h"
#include "daemon/modes/common/kernel_inventory.h"
#include "protocol/documents/typed_request.h"

/* Deliveries may come in any order, so the inventory and selection are made only when needed. */
struct choices {
	const struct daemon *daemon;
	bool extended;
	struct session session;
	struct merged merged;
	bool delivered_configuration;
	bool has_configuration;
	struct configuration configuration;
	ARRAY(struct typed_definitions) definitions;
	struct kernel_inventory kernel;
	const struct selection *selection;
};

/* Call choices_close() either way. */
int choices_open(struct choices *c, const struct daemon *d, bool extended, struct error *err);
void choices_close(struct choices *c);

#define CHOICES_DECLINED 1

/*
 * Each returns 0; CHOICES_DECLINED with the text of a NAK in err, when nothing has changed and the
 * host may go on; or a negative errno that ends the connection. A delivery may be left empty.
 */
int choices_deliver(struct choices *c, struct typed_request *delivery, struct error *err);
int choices_answer(struct choices *c, const struct request *request, struct buffer *out,
		   struct error *err);

/* Whether a host may deliver events documents. */
bool choices_may_define(const struct options *o);

/* Makes `inventory` and `selection` valid, until the next delivery. */
int choices_select(struct choices *c, struct error *err);
