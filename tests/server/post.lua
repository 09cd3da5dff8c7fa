-- For wrk: posts the file BODY, and prints the results as a last line of JSON.
-- usage: wrk --script post.lua URL -- BODY

function init(arguments)
  wrk.method = "POST"
  wrk.body = assert(io.open(arguments[1], "rb")):read("*a")
end

function done(summary, latency)
  local failures = 0
  for _, count in pairs(summary.errors) do failures = failures + count end
  print(string.format('{"requests": %d, "seconds": %f, "p99_ms": %f, "failures": %d}',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3, failures))
end
