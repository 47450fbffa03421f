#include "tests/unit/unit.h"

#include <stdlib.h>

#include "daemon/config/address.h"

static bool admits(const char *network, const char *peer)
{
	struct allow_list list = { 0 };
	struct network n;
	struct address a;
	if (network)
		assert_true(network_parse(&n, network) && array_push(&list.networks, n));
	assert_true(address_parse_numeric(&a, peer));

	bool admitted = allow_list_admits(&list, &a);
	free(list.networks.items);
	return admitted;
}

static void the_default_list_ends_where_the_private_ranges_do(void **state)
{
	(void)state;
	const char *const near[] = { "127.9.9.9",
				     "10.255.255.255",
				     "172.16.0.0",
				     "172.31.255.255",
				     "192.168.0.1",
				     "169.254.1.1",
				     "::1",
				     "fc00::",
				     "fdff::1",
				     "febf::1",
				     "::ffff:10.0.0.1" };
	const char *const far[] = { "11.0.0.0",	   "172.15.255.255",  "172.32.0.0",
				    "192.169.0.1", "100.64.0.1",      "::2",
				    "fbff::1",	   "fec0::1",	      "2001:db8::1",
				    "::10.0.0.1",  "::ffff:192.0.2.1" };
	for (size_t i = 0; i < ARRAY_SIZE(near); i++)
		assert_true(admits(NULL, near[i]));
	for (size_t i = 0; i < ARRAY_SIZE(far); i++)
		assert_false(admits(NULL, far[i]));
}

static void a_network_holds_just_its_own_addresses(void **state)
{
	(void)state;
	assert_true(admits("192.0.2.77/26", "192.0.2.64"));
	assert_false(admits("192.0.2.77/26", "192.0.2.63"));
	assert_false(admits("192.0.2.77/26", "127.0.0.1"));
	assert_true(admits("192.0.2.1", "192.0.2.1"));
	assert_false(admits("192.0.2.1", "192.0.2.0"));
	assert_true(admits("2001:db8::/127", "2001:db8::1"));
	assert_false(admits("2001:db8::", "2001:db8::1"));
}

static void the_families_are_separate(void **state)
{
	(void)state;
	assert_true(admits("0.0.0.0/0", "203.0.113.9"));
	assert_false(admits("0.0.0.0/0", "::1"));
	assert_true(admits("::/0", "2001:db8::1"));
	assert_false(admits("::/0", "203.0.113.9"));
}

static void malformed_networks_are_refused(void **state)
{
	(void)state;
	const char *const texts[] = { "",
				      "/8",
				      "10.0.0.0/",
				      "10.0.0.0/33",
				      "10.0.0/8",
				      "10.0.0.0/-1",
				      "::/129",
				      "10.0.0.0/4294967304",
				      "fe80::%lo/64",
				      "example.org" };
	struct network n;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_false(network_parse(&n, texts[i]));
}

static void addresses_with_ports_survive_a_socket_address(void **state)
{
	(void)state;
	const char *const cases[][2] = { { "localhost:1", "127.0.0.1" },
					 { "[::1]:9464", "::1" },
					 { ":65535", "::" },
					 { "[fe80::1%lo]:80", "fe80::1" } };
	const char *const malformed[] = { "9464",      "::1:9464",	"[::1]",
					  "1.2.3.4:0", "1.2.3.4:65536", "[fe80::1%absent0]:80" };
	char text[ADDRESS_TEXT_BYTES];
	struct sockaddr_storage storage;
	struct address a;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(address_parse_with_port(&a, cases[i][0]));
		address_to_socket(&a, true, &storage);
		struct address back = address_from_socket((struct sockaddr *)&storage);
		assert_string_equal(address_format(&back, text), cases[i][1]);
		assert_int_equal(back.port, strtol(strrchr(cases[i][0], ':') + 1, NULL, 10));
		assert_int_equal(back.scope != 0, strchr(cases[i][0], '%') != NULL);
	}
	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		assert_false(address_parse_with_port(&a, malformed[i]));

	address_to_socket(&(struct address){ 0 }, false, &storage);
	assert_int_equal(storage.ss_family, AF_INET);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_default_list_ends_where_the_private_ranges_do),
		cmocka_unit_test(a_network_holds_just_its_own_addresses),
		cmocka_unit_test(the_families_are_separate),
		cmocka_unit_test(malformed_networks_are_refused),
		cmocka_unit_test(addresses_with_ports_survive_a_socket_address),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
