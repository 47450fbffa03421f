#include "daemon/config/address.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <string.h>

#include "support/text.h"

#define IPV4_OFFSET 12
#define IPV4_PREFIX_BITS 96
#define IPV6_BITS 128

static const char *const default_networks[] = {
	"127.0.0.0/8",	  "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16",
	"169.254.0.0/16", "::1/128",	"fc00::/7",	 "fe80::/10",
};

static struct in6_addr map_ipv4(struct in_addr ipv4)
{
	struct in6_addr ip = { .s6_addr = { [10] = 0xff, [11] = 0xff } };
	memcpy(ip.s6_addr + IPV4_OFFSET, &ipv4, sizeof(ipv4));
	return ip;
}

static bool parse_ipv6(struct address *a, char *text)
{
	if (text[0] == '[' && text_ends_with(text, "]")) {
		text[strlen(text) - 1] = '\0';
		text++;
	}

	const char *ip = strsep(&text, "%");
	a->scope = text ? if_nametoindex(text) : 0;
	return inet_pton(AF_INET6, ip, &a->ip) == 1 && (!text || a->scope);
}

bool address_parse_numeric(struct address *a, const char *text)
{
	char copy[2 * ADDRESS_TEXT_BYTES];
	struct in_addr ipv4;

	*a = (struct address){ 0 };
	if (inet_pton(AF_INET, strcmp(text, "localhost") == 0 ? "127.0.0.1" : text, &ipv4) == 1) {
		a->ip = map_ipv4(ipv4);
		return true;
	}
	return text_format(copy, sizeof(copy), "%s", text) && parse_ipv6(a, copy);
}

bool address_parse_with_port(struct address *a, const char *text)
{
	char host[2 * ADDRESS_TEXT_BYTES];
	uint64_t port;
	const char *colon = strrchr(text, ':');
	if (!colon || !text_to_u64(colon + 1, &port) || port == 0 || port > UINT16_MAX ||
	    !text_format(host, sizeof(host), "%.*s", (int)(colon - text), text))
		return false;
	if ((strchr(host, ':') && host[0] != '[') ||
	    !address_parse_numeric(a, host[0] ? host : "::"))
		return false;
	a->port = (uint16_t)port;
	return true;
}

struct address address_from_socket(const struct sockaddr *from)
{
	if (from->sa_family == AF_INET) {
		struct sockaddr_in in;
		memcpy(&in, from, sizeof(in));
		return (struct address){ .ip = map_ipv4(in.sin_addr), .port = ntohs(in.sin_port) };
	}

	struct sockaddr_in6 in6;
	memcpy(&in6, from, sizeof(in6));
	return (struct address){ in6.sin6_addr, in6.sin6_scope_id, ntohs(in6.sin6_port) };
}

socklen_t address_to_socket(const struct address *a, bool ipv6, struct sockaddr_storage *out)
{
	if (IN6_IS_ADDR_V4MAPPED(&a->ip) || (!ipv6 && IN6_IS_ADDR_UNSPECIFIED(&a->ip))) {
		struct sockaddr_in in = { .sin_family = AF_INET, .sin_port = htons(a->port) };
		memcpy(&in.sin_addr, a->ip.s6_addr + IPV4_OFFSET, sizeof(in.sin_addr));
		memcpy(out, &in, sizeof(in));
		return sizeof(in);
	}

	struct sockaddr_in6 in6 = {
		.sin6_family = AF_INET6,
		.sin6_port = htons(a->port),
		.sin6_addr = a->ip,
		.sin6_scope_id = a->scope,
	};
	memcpy(out, &in6, sizeof(in6));
	return sizeof(in6);
}

const char *address_format(const struct address *a, char text[ADDRESS_TEXT_BYTES])
{
	if (IN6_IS_ADDR_V4MAPPED(&a->ip))
		inet_ntop(AF_INET, a->ip.s6_addr + IPV4_OFFSET, text, ADDRESS_TEXT_BYTES);
	else
		inet_ntop(AF_INET6, &a->ip, text, ADDRESS_TEXT_BYTES);
	return text;
}

bool network_parse(struct network *n, const char *text)
{
	char host[2 * ADDRESS_TEXT_BYTES];
	struct address a;
	size_t length = strcspn(text, "/");
	if (!text_format(host, sizeof(host), "%.*s", (int)length, text) ||
	    !address_parse_numeric(&a, host))
		return false;

	unsigned implied_bits = strchr(host, ':') ? 0 : IPV4_PREFIX_BITS;
	uint64_t bits = IPV6_BITS - implied_bits;
	if (text[length] && !text_to_u64(text + length + 1, &bits))
		return false;
	*n = (struct network){ a.ip, implied_bits + (unsigned)bits };
	/* A network cannot be limited to one interface, so do not seem to. */
	return bits <= IPV6_BITS - implied_bits && !a.scope;
}

static bool network_holds(const struct network *n, const struct in6_addr *ip)
{
	/* ::/0 means every IPv6 address, and so none of IPv4. */
	if (IN6_IS_ADDR_V4MAPPED(ip) && n->prefix_bits < IPV4_PREFIX_BITS)
		return false;

	size_t whole = n->prefix_bits / 8;
	unsigned rest = n->prefix_bits % 8;
	return memcmp(n->ip.s6_addr, ip->s6_addr, whole) == 0 &&
	       (!rest || (n->ip.s6_addr[whole] ^ ip->s6_addr[whole]) >> (8 - rest) == 0);
}

bool allow_list_admits(const struct allow_list *list, const struct address *peer)
{
	for (size_t i = 0; i < list->networks.count; i++)
		if (network_holds(&list->networks.items[i], &peer->ip))
			return true;

	struct network n;
	for (size_t i = 0; !list->networks.count && i < ARRAY_SIZE(default_networks); i++)
		if (network_parse(&n, default_networks[i]) && network_holds(&n, &peer->ip))
			return true;
	return false;
}
