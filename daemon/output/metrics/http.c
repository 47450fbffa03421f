#include "daemon/metrics/http.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/metrics/library.h"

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
	struct MHD_Daemon *server;
	struct registry *registry;
	const struct allow_list *allow;
	size_t unsent_bytes; /* the library's one thread alone uses it */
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
	registry_write(h->registry, page);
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

int http_open(struct http **out, int listen_fd, struct registry *registry,
	      const struct allow_list *allow, struct error *err)
{
	struct library mhd;
	int rc = library_load(&mhd, err);
	if (rc < 0)
		return rc;

	struct http *h = malloc(sizeof(*h));
	if (!h)
		return error_no_memory(err);

	*h = (struct http){ .mhd = mhd, .registry = registry, .allow = allow };
	/* clang-format off */
	h->server = h->mhd.start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
		on_request, h,
		MHD_OPTION_LISTEN_SOCKET, listen_fd,
		MHD_OPTION_NOTIFY_COMPLETED, on_completed, h,
		MHD_OPTION_CONNECTION_LIMIT, LIMIT_CONNECTIONS,
		MHD_OPTION_PER_IP_CONNECTION_LIMIT, LIMIT_CONNECTIONS_PER_ADDRESS,
		MHD_OPTION_CONNECTION_TIMEOUT, LIMIT_SILENCE_S,
		MHD_OPTION_END);
	/* clang-format on */
	if (!h->server) {
		free(h);
		return error_set(err, EIO, "cannot start the HTTP server for --metrics");
	}
	*out = h;
	return 0;
}

void http_close(struct http *h)
{
	if (!h)
		return;
	/* Otherwise the library shuts the socket down, also for the server that shares it. */
	h->mhd.quiesce_daemon(h->server);
	h->mhd.stop_daemon(h->server);
	free(h);
}
