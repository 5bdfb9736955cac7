-- Makes wrk end with a line of JSON. Looking at each reply here would make wrk the bottleneck.
function done(summary)
    local errors = summary.errors
    io.write(string.format('{"replies":%d,"bytes":%d,"duration_us":%d,"errors":%d}\n',
        summary.requests, summary.bytes, summary.duration,
        errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
