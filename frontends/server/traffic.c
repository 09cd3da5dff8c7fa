#include "frontends/server/traffic.h"

traffic_metrics traffic;

void traffic_print(const metrics_page *page) {
  metrics_print_outcomes(page, "xrt_http_responses_total", "Answers on all paths.", &traffic.responses);
  metrics_print_number(page, "xrt_connections", "gauge", "Open connections.", &traffic.connections);
  metrics_print_number(page, "xrt_active_requests", "gauge",
                       "Requests between their headers and the end of their answer.",
                       &traffic.active_requests);
  metrics_print_number(page, "xrt_buffered_bytes", "gauge", "Memory held for requests and answers.",
                       &traffic.buffered_bytes);
  metrics_print_number(page, "xrt_client_timeouts_total", "counter",
                       "Connections closed for being slow or idle.", &traffic.client_timeouts);
}
