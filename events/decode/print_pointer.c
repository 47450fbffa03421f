/* The kernel's extensions of %p that print what a record holds: addresses, bytes and bitmaps. */
#include <arpa/inet.h>
#include <netinet/in.h>

#include "events/decode/print_format.h"

#define MAC_BYTES 6
#define UUID_BYTES 16

/* Puts the separator, unless it is 0, between groups of `group` bytes. */
static void add_hex(struct buffer *out, const uint8_t *bytes, size_t count, char separator,
		    size_t group)
{
	for (size_t i = 0; i < count; i++) {
		if (i && separator && i % group == 0)
			buffer_add_byte(out, (uint8_t)separator);
		buffer_printf(out, "%02x", bytes[i]);
	}
}

static void add_ip(struct buffer *out, int family, const void *address, const char *extension)
{
	char text[INET6_ADDRSTRLEN];
	struct in6_addr aligned;
	memcpy(&aligned, address, family == AF_INET ? sizeof(struct in_addr) : sizeof(aligned));
	if (family == AF_INET6 && !strchr(extension, 'c'))
		add_hex(out, address, sizeof(aligned), ':', 2);
	else if (inet_ntop(family, &aligned, text, sizeof(text)))
		buffer_add_text(out, text);
}

static bool add_socket_address(struct buffer *out, const uint8_t *bytes, size_t length,
			       const char *extension)
{
	union {
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address;
	memset(&address, 0, sizeof(address));
	memcpy(&address, bytes, length < sizeof(address) ? length : sizeof(address));

	bool has_port = strchr(extension, 'p');
	if (address.v4.sin_family == AF_INET) {
		add_ip(out, AF_INET, &address.v4.sin_addr, extension);
	} else if (address.v4.sin_family == AF_INET6) {
		buffer_add_text(out, has_port ? "[" : "");
		add_ip(out, AF_INET6, &address.v6.sin6_addr, extension);
		buffer_add_text(out, has_port ? "]" : "");
	} else {
		buffer_add_text(out, "(einval)");
		return true;
	}
	if (has_port)
		buffer_printf(out, ":%u", ntohs(address.v4.sin_port));
	return !strpbrk(extension, "fs");
}

static void add_uuid(struct buffer *out, const uint8_t *bytes)
{
	add_hex(out, bytes, 4, 0, 1);
	buffer_add_byte(out, '-');
	add_hex(out, bytes + 4, 6, '-', 2);
	buffer_add_byte(out, '-');
	add_hex(out, bytes + 10, 6, 0, 1);
}

static bool has_bit(const uint8_t *bytes, size_t bit)
{
	return bytes[bit / 8] >> bit % 8 & 1;
}

static void add_bit_list(struct buffer *out, const uint8_t *bytes, size_t bits)
{
	const char *separator = "";
	for (size_t bit = 0; bit < bits; bit++) {
		if (!has_bit(bytes, bit))
			continue;
		size_t first = bit;
		while (bit + 1 < bits && has_bit(bytes, bit + 1))
			bit++;
		buffer_printf(out, "%s%zu", separator, first);
		if (bit > first)
			buffer_printf(out, "-%zu", bit);
		separator = ",";
	}
}

/* From the top, with a comma between words of 32 bits. */
static void add_bitmap(struct buffer *out, const uint8_t *bytes, size_t bits)
{
	for (size_t digit = (bits + 3) / 4; digit--;) {
		unsigned value = 0;
		for (size_t bit = 4 * digit; bit < 4 * digit + 4 && bit < bits; bit++)
			value |= (unsigned)has_bit(bytes, bit) << bit % 4;
		buffer_printf(out, "%x%s", value, digit && digit % 8 == 0 ? "," : "");
	}
}

static bool holds(struct printing *p, size_t length, size_t wanted)
{
	p->is_damaged |= wanted > length;
	return wanted <= length;
}

bool print_pointee(struct printing *p, const char *extension, const uint8_t *bytes, size_t length,
		   size_t count)
{
	struct buffer *out = p->out;
	char kind = extension[0];
	char form = extension[kind != 0];

	if (kind == 'h' && holds(p, length, count))
		add_hex(out, bytes, count,
			(char)(form == 'C'   ? ':'
			       : form == 'D' ? '-'
			       : form == 'N' ? 0
					     : ' '),
			1);
	else if (kind == 'b' && holds(p, 8 * length, count))
		(form == 'l' ? add_bit_list : add_bitmap)(out, bytes, count);
	else if (kind == 'M' && !form && holds(p, length, MAC_BYTES))
		add_hex(out, bytes, MAC_BYTES, ':', 1);
	else if (kind == 'U' && (!form || form == 'b') && holds(p, length, UUID_BYTES))
		add_uuid(out, bytes);
	else if (strcmp(extension, "I4") == 0 && holds(p, length, sizeof(struct in_addr)))
		add_ip(out, AF_INET, bytes, extension);
	else if (kind == 'I' && form == '6' && holds(p, length, sizeof(struct in6_addr)))
		add_ip(out, AF_INET6, bytes, extension);
	else
		return kind == 'I' && form == 'S' &&
		       add_socket_address(out, bytes, length, extension);
	return true;
}
