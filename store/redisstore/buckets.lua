-- Decides a run of calls to Charge, each all or none. The arithmetic is that of
-- package gcra: a bucket's state is its debt, the nanoseconds until it is full.
--
-- KEYS     the buckets, call after call
-- ARGV[1]  for each key: span, price, ceiling (doubles), and a byte that is 1 on
--          the last key of a call
-- ARGV[2]  present if a key appears more than once
-- Stored   the time of writing in microseconds, the debt then, the span (doubles)
-- Returns  for each key: its debt before the call (a double)
local call, pack, read, format = redis.call, struct.pack, struct.unpack, string.format
local keys, count = KEYS, #KEYS

-- Calls into C cost more than anything else here, so they are made in bulk.
local terms = {read('<' .. string.rep('dddB', count), ARGV[1])}
local debts = call('MGET', unpack(keys)) -- each is replaced by its debt in turn
local time = call('TIME')
local now = time[1] * 1000000 + time[2]

local repeats, written, ahead, rewrite = ARGV[2], {}, {}, {}
local first, ok = 1, true

for i = 1, count do
  local span, price, debt = terms[4 * i - 3], terms[4 * i - 2], 0
  local value = repeats and written[keys[i]] or debts[i]
  if value and #value == 24 then
    local at, owed, old_span = read('<ddd', value)
    if at <= now then
      debt = owed - (now - at) * 1000
    elseif at - now < 60000000 then
      debt, ahead[i] = owed, at - now -- the clock stepped back: wait for it
    else
      debt, rewrite[i] = owed, true -- too far back to wait for
    end
    if old_span ~= span then
      debt, rewrite[i] = debt * span / old_span, true
    end
    if not (debt > 0 and debt < 1e18) then -- NaN too
      debt = 0
    end
  end
  debts[i] = debt
  if price > 0 and debt + price > terms[4 * i - 1] then
    ok = false
  end

  if terms[4 * i] == 1 then
    for j = first, i do
      price = terms[4 * j - 2]
      if price ~= 0 and (ok or rewrite[j]) then
        local key, left, lead = keys[j], ok and debts[j] + price or debts[j], ahead[j] or 0
        local state, ttl = '', left / 1000000 + lead / 1000
        if left > 0 then
          state = pack('<ddd', now + lead, left, terms[4 * j - 3])
          call('SET', key, state, 'PX', format('%d', ttl + -ttl % 1)) -- rounded up
        else
          call('DEL', key)
        end
        if repeats then
          written[key] = state
        end
      end
    end
    first, ok = i + 1, true
  end
end
return pack('<' .. string.rep('d', count), unpack(debts))
