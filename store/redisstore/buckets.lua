-- Decides a run of calls to Charge, each all or none. The arithmetic is that of
-- package gcra: a bucket's state is its debt, the nanoseconds until it is full.
--
-- KEYS     the buckets, call after call
-- ARGV[1]  for each key: span, price, ceiling (doubles), and a byte that is 1 on
--          the last key of a call
-- Stored   the time of writing in microseconds, the debt then, the span (doubles)
-- Returns  for each key: its debt before the call (a double)
local call, pack, unpack_, ceil = redis.call, struct.pack, struct.unpack, math.ceil
local keys, input = KEYS, ARGV[1]

local time = call('TIME')
local now = time[1] * 1000000 + time[2]
local stored = call('MGET', unpack(keys))

local written, output = {}, {}
local times, spans, prices, debts, rewrite = {}, {}, {}, {}, {}
local first, ok, position = 1, true, 1

for i = 1, #keys do
  local span, price, ceiling, last
  span, price, ceiling, last, position = unpack_('<dddB', input, position)

  local at, debt = now, 0
  local value = written[keys[i]] or stored[i]
  if value and #value == 24 then
    local was, owed, old_span = unpack_('<ddd', value)
    if was <= now then
      debt = owed - (now - was) * 1000
    elseif was - now < 60000000 then
      at, debt = was, owed -- the clock stepped back: wait for it
    else
      debt, rewrite[i] = owed, true -- too far back to wait for
    end
    if old_span ~= span then
      debt, rewrite[i] = debt * span / old_span, true
    end
    if not (debt > 0 and debt < 1e18) then -- also false for NaN
      debt = 0
    end
  end
  if price > 0 and debt + price > ceiling then
    ok = false
  end
  times[i], spans[i], prices[i], debts[i] = at, span, price, debt
  output[i] = pack('<d', debt)

  if last == 1 then
    for j = first, i do
      if prices[j] ~= 0 and (ok or rewrite[j]) then
        local key, left = keys[j], debts[j]
        if ok then
          left = left + prices[j]
        end
        if left > 0 then
          local state = pack('<ddd', times[j], left, spans[j])
          written[key] = state
          call('SET', key, state, 'PX', ceil(left / 1000000 + (times[j] - now) / 1000))
        else
          written[key] = ''
          call('DEL', key)
        end
      end
    end
    first, ok = i + 1, true
  end
end
return table.concat(output)
