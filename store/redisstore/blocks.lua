-- Writes some blocks, or reads a page of those that have changed.
--
-- A block that is lifted or shortened stays until the one that it replaced would have
-- ended, or for a day, so that every replica learns of the change.
--
-- KEYS[1]  a hash of name to "version expires kept", times in milliseconds. The empty
--          name holds "epoch head": when the keys were made, and the last position.
-- KEYS[2]  the names, scored by the position of their last change
-- KEYS[3]  the names, scored by kept
-- ARGV     'read'; the size of a page; the cursor
--          'write'; the most blocks allowed; then for each: name, TTL, time to keep,
--          version (0 for a new one, else it is being restored)
-- Returns  epoch, head, cursor; then for each block: name, TTL, time to keep, version.
--          A block for which there is no room is left out.
local blocks, log, ends = KEYS[1], KEYS[2], KEYS[3]
local call, format, limit = redis.call, string.format, tonumber(ARGV[2])
local day = 86400000

local epoch, head = 0, 0
if call('EXISTS', blocks, log, ends) == 3 then -- or else what is left of them is of no use
  local first, last = string.match(call('HGET', blocks, '') or '', '^(%d+) (%d+)$')
  epoch, head = tonumber(first) or 0, tonumber(last) or 0
end
local output = {epoch, head, head}
if ARGV[1] == 'read' and tonumber(ARGV[3]) >= head then
  return output
end

local time = call('TIME')
local micros = time[1] * 1000000 + time[2]
local now = math.floor(micros / 1000)

local function parse(value)
  local version, expires, kept = string.match(value or '', '^(%d+) (%d+) (%d+)$')
  return tonumber(version), tonumber(expires), tonumber(kept)
end

local function report(name, version, expires, kept)
  local n = #output
  output[n + 1], output[n + 2], output[n + 3], output[n + 4] = name, expires - now, kept - now, version
end

if ARGV[1] == 'read' then
  local names = call('ZRANGEBYSCORE', log, '(' .. ARGV[3], '+inf', 'LIMIT', 0, limit)
  if #names == limit then
    output[3] = tonumber(call('ZSCORE', log, names[limit]))
  end
  for i, value in ipairs(#names > 0 and call('HMGET', blocks, unpack(names)) or {}) do
    local version, expires, kept = parse(value)
    if version then
      report(names[i], version, expires, kept)
    end
  end
  return output
end

if epoch == 0 then
  call('UNLINK', blocks, log, ends)
  epoch = micros
end

-- Blocks that have ended leave a few at a time, so that no call is long.
local ended = call('ZRANGEBYSCORE', ends, '-inf', format('%d', now), 'LIMIT', 0, 256)
if #ended > 0 then
  call('HDEL', blocks, unpack(ended))
  call('ZREM', log, unpack(ended))
  call('ZREM', ends, unpack(ended))
end

local room, longest = limit - call('ZCARD', ends), call('PTTL', blocks)
for i = 3, #ARGV, 4 do
  local name, version = ARGV[i], tonumber(ARGV[i + 3])
  local old_version, old_expires, old_kept = parse(call('HGET', blocks, name))
  if version == 0 then -- from the clock, so that versions rise across a restart
    version = math.max(micros, (old_version or 0) + 1)
  end
  if old_version and old_version >= version then
    report(name, old_version, old_expires, old_kept)
  elseif old_version or room > 0 then
    local expires = now + ARGV[i + 1]
    local kept = math.max(now + ARGV[i + 2], math.min(old_kept or 0, now + day))
    head, room, longest = math.max(micros, head + 1), room - (old_version and 0 or 1), math.max(longest, kept - now)
    call('HSET', blocks, name, format('%d %d %d', version, expires, kept), '', format('%d %d', epoch, head))
    call('ZADD', log, format('%d', head), name)
    call('ZADD', ends, format('%d', kept), name)
    report(name, version, expires, kept)
  end
end
for _, key in ipairs(KEYS) do
  call('PEXPIRE', key, format('%d', longest))
end
output[1], output[2] = epoch, head
return output
