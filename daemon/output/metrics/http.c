#include "daemon/output/metrics/http.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "daemon/output/metrics/library.h"
#include "daemon/output/metrics/scrapes.h"
#include "support/array.h"

#define LIMIT_CONNECTIONS 128U
#define LIMIT_CONNECTIONS_PER_ADDRESS 32U
#define LIMIT_SILENCE_S 10U
/* Scrapers that read slowly hold on to their pages. */
#define LIMIT_UNSENT_BYTES (32U << 20)

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define EXPOSITION_FORMAT "text/plain; version=0.0.4; charset=utf-8"

#if MHD_VERSION < 0x00097002
typedef int http_result;
#else
typedef enum MHD_Result http_result;
#endif

struct http {
	struct library mhd;
	int listen_fd;
	int channel_fd;
	const struct allow_list *allow;
	size_t unsent_bytes;
};

static http_result respond(const struct http *h, struct MHD_Connection *connection, unsigned status,
			   const char *type, const void *body, size_t length)
{
	struct MHD_Response *response =
		h->mhd.create_response_from_buffer(length, (void *)body, MHD_RESPMEM_PERSISTENT);
	if (!response)
		return MHD_NO;

	h->mhd.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	h->mhd.add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		h->mhd.add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	http_result result = h->mhd.queue_response(connection, status, response);
	h->mhd.destroy_response(response);
	return result;
}

static http_result refuse(const struct http *h, struct MHD_Connection *connection, unsigned status,
			  const char *text)
{
	return respond(h, connection, status, PLAIN_TEXT, text, strlen(text));
}

/* The page belongs to the request, and goes in on_completed(). */
static http_result serve_page(struct http *h, struct MHD_Connection *connection, void **request)
{
	struct buffer *page = calloc(1, sizeof(*page));
	if (!page)
		return MHD_NO;

	*request = page;
	scrapes_ask(h->channel_fd, page);
	h->unsent_bytes += page->length;
	if (page->failed)
		return refuse(h, connection, MHD_HTTP_INTERNAL_SERVER_ERROR, "Out of memory.\n");
	return respond(h, connection, MHD_HTTP_OK, EXPOSITION_FORMAT, page->data, page->length);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **request,
			 enum MHD_RequestTerminationCode how)
{
	struct http *h = context;
	struct buffer *page = *request;
	(void)connection, (void)how;
	if (!page)
		return;
	h->unsent_bytes -= page->length;
	buffer_free(page);
	free(page);
	*request = NULL;
}

static bool is_allowed(const struct http *h, struct MHD_Connection *connection)
{
	const union MHD_ConnectionInfo *info =
		h->mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
	if (!info || !info->client_addr)
		return false;
	struct address peer = address_from_socket(info->client_addr);
	return allow_list_admits(h->allow, &peer);
}

static http_result on_request(void *context, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_bytes, void **request)
{
	struct http *h = context;
	(void)version, (void)upload, (void)upload_bytes;

	if (*request)
		return MHD_NO;
	if (!is_allowed(h, connection))
		return refuse(h, connection, MHD_HTTP_FORBIDDEN,
			      "gatord does not serve this address; start it with --allow to change "
			      "that.\n");
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return refuse(h, connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
	if (strcmp(url, "/metrics") != 0)
		return refuse(h, connection, MHD_HTTP_NOT_FOUND, "The metrics are at /metrics.\n");
	if (h->unsent_bytes > LIMIT_UNSENT_BYTES)
		return refuse(h, connection, MHD_HTTP_SERVICE_UNAVAILABLE,
			      "Too many scrapes at once.\n");
	return serve_page(h, connection, request);
}

static int prepare(void *argument, struct error *err)
{
	struct http *h = argument;
	/* The C library reads the zone's file even for a date in UTC. */
	tzset();
	return library_load(&h->mhd, err);
}

/*
 * Between pages, the channel is readable only once it has closed. The library is never stopped, as
 * it would shut the listener down for the daemon too.
 */
static int serve(int channel_fd, void *argument)
{
	struct http *h = argument;
	h->channel_fd = channel_fd;
	/* clang-format off */
	struct MHD_Daemon *server = h->mhd.start_daemon(MHD_USE_EPOLL, 0, NULL, NULL,
		on_request, h,
		MHD_OPTION_LISTEN_SOCKET, h->listen_fd,
		MHD_OPTION_NOTIFY_COMPLETED, on_completed, h,
		MHD_OPTION_CONNECTION_LIMIT, LIMIT_CONNECTIONS,
		MHD_OPTION_PER_IP_CONNECTION_LIMIT, LIMIT_CONNECTIONS_PER_ADDRESS,
		MHD_OPTION_CONNECTION_TIMEOUT, LIMIT_SILENCE_S,
		MHD_OPTION_END);
	/* clang-format on */
	const union MHD_DaemonInfo *info =
		server ? h->mhd.get_daemon_info(server, MHD_DAEMON_INFO_EPOLL_FD) : NULL;
	if (!info || channel_send(channel_fd, SCRAPE_SERVING, NULL, 0, -1, CHANNEL_FOR_EVER) < 0)
		return EXIT_FAILURE;

	struct pollfd fds[] = { { channel_fd, POLLIN, 0 }, { info->epoll_fd, POLLIN, 0 } };
	while (!fds[0].revents && h->mhd.run(server) == MHD_YES) {
		MHD_UNSIGNED_LONG_LONG wait_ms;
		bool is_timed = h->mhd.get_timeout(server, &wait_ms) == MHD_YES;
		poll(fds, ARRAY_SIZE(fds), is_timed ? (int)wait_ms : -1);
	}
	return EXIT_SUCCESS;
}

int http_start(struct sandbox *s, int listen_fd, const struct allow_list *allow, struct error *err)
{
	struct http h = { .listen_fd = listen_fd, .allow = allow };
	const struct sandbox_config config = {
		.name = "gatord-http",
		.fds = &listen_fd,
		.fd_count = 1,
		.grants = SANDBOX_ACCEPT,
		.prepare = prepare,
		.run = serve,
		.argument = &h,
	};
	return sandbox_start(s, &config, err);
}
