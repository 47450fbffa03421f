/* events_xml.h: the text of FACT_DEFINITIONS. inventory.h has the events XML that hosts request. */
#pragma once

#include "daemon/inventory/state.h"

/* Appends events XML with every attribute of the selected counters and of the loss counter. */
void events_xml_definitions(struct inventory *inv, const struct selection *selection,
			    struct buffer *out);
