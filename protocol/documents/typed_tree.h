/* typed_tree.h: a parsed document on its way from the holder to the worker, which parses no XML. */
#pragma once

#include "protocol/pack.h"
#include "support/xml/xml.h"

/* Appends the roots, and all within them. */
void typed_tree_pack(struct buffer *out, const struct xml_element *roots);

/*
 * Builds the tree in the arena; name is for messages. Whatever the bytes, the result is within the
 * limits of xml_parse(), has only UTF-8, and has no name that could end a tag. Else the cursor or
 * the arena fails.
 */
const struct xml_element *typed_tree_unpack(struct cursor *in, struct arena *arena,
					    const char *name);

/* A copy of a string of UTF-8 that is within the limit; else "", and the cursor fails. */
const char *typed_tree_unpack_text(struct cursor *in, struct arena *arena, size_t limit_bytes);
