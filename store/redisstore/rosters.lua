-- Adds to a roster, or reads a page of it.
--
-- KEYS[1]  a sorted set of 8-byte members, scored by their expiry in microseconds.
--          No two have the same score, so a score is also a cursor.
-- ARGV     'enrol'; the most members; TTL in milliseconds; the members, end to end
--          'read'; the size of a page; the cursor
-- Returns  for 'read': the members, end to end; the next cursor
local roster, action, limit = KEYS[1], ARGV[1], tonumber(ARGV[2])

local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]

if action == 'read' then
  local cursor = tonumber(ARGV[3])
  local after = string.format('(%d', math.max(cursor, now))
  local page = redis.call('ZRANGEBYSCORE', roster, after, '+inf', 'WITHSCORES', 'LIMIT', 0, limit)
  local members = {}
  for i = 1, #page, 2 do
    members[#members + 1], cursor = page[i], tonumber(page[i + 1])
  end
  return {table.concat(members), cursor}
end

local ttl, members = tonumber(ARGV[3]), ARGV[4]
local latest = redis.call('ZRANGE', roster, -1, -1, 'WITHSCORES')[2]
local expiry = math.max(now + ttl * 1000, tonumber(latest) or 0)
local entries = {}
for i = 1, #members, 8 do
  expiry = expiry + 1
  entries[#entries + 1] = string.format('%d', expiry)
  entries[#entries + 1] = string.sub(members, i, i + 7)
end
if #entries > 0 then
  redis.call('ZADD', roster, unpack(entries))
  redis.call('ZREMRANGEBYRANK', roster, 0, -limit - 1)
  redis.call('PEXPIRE', roster, ttl)
end

-- Members that have expired are not read. They leave a few at a time, so that no call is long.
local expired = math.min(redis.call('ZCOUNT', roster, '-inf', string.format('%d', now)), 1024)
if expired > 0 then
  redis.call('ZREMRANGEBYRANK', roster, 0, expired - 1)
end
return 0
