/* address.h: IP addresses as people type them, and the networks that may connect. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include "support/array.h"

#define ADDRESS_TEXT_BYTES 64

/* IPv4 is held in its IPv6-mapped form. All zero is the wildcard of both families. */
struct address {
	struct in6_addr ip;
	uint32_t scope; /* the interface of a link-local address */
	uint16_t port;
};

/* "192.0.2.1", "::1", "[::1]", "fe80::1%eth0" or "localhost". No name is ever looked up. */
bool address_parse_numeric(struct address *a, const char *text);

/* "ADDRESS:PORT", with an IPv6 address in brackets; ":PORT" means every address. */
bool address_parse_with_port(struct address *a, const char *text);

struct address address_from_socket(const struct sockaddr *from);

/* Returns the length. The wildcard becomes IPv4's when ipv6 is false. */
socklen_t address_to_socket(const struct address *a, bool ipv6, struct sockaddr_storage *out);

/* Without the port. Returns text. */
const char *address_format(const struct address *a, char text[ADDRESS_TEXT_BYTES]);

struct network {
	struct in6_addr ip;
	unsigned prefix_bits; /* of the IPv6 form */
};

/* "ADDRESS/BITS", or one address. */
bool network_parse(struct network *n, const char *text);

/* An empty list stands for the loopback, private and link-local networks. */
struct allow_list {
	ARRAY(struct network) networks;
};

bool allow_list_admits(const struct allow_list *list, const struct address *peer);
