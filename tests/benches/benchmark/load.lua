-- Posts the file in the first argument. Each request gets a reference of its own, which starts with the second.
function init(arguments)
  pieces, prefix, count = {}, arguments[2], 0
  for piece in (io.open(arguments[1]):read("*a") .. "order-1001"):gmatch("(.-)order%-1001") do
    table.insert(pieces, piece)
  end
end

function request()
  count = count + 1
  return wrk.format("POST", nil, { ["Content-Type"] = "text/xml" }, table.concat(pieces, prefix .. count))
end

function done(summary)
  local errors = summary.errors
  print(summary.requests, errors.connect + errors.read + errors.write + errors.status + errors.timeout)
end
