/* The server's metrics of its connections. Any thread may update them. */
#pragma once

#include "serving/metrics.h"

typedef struct traffic_metrics {
  outcomes responses;
  counter connections, active_requests, buffered_bytes, client_timeouts;
} traffic_metrics;

extern traffic_metrics traffic;

void traffic_print(const metrics_page *page);
