-- Holds or releases one slot of a pool.
--
-- KEYS[1]  a sorted set of holders, scored by their expiry in milliseconds
-- ARGV     'hold' or 'release'; the holder; slots; TTL in milliseconds
-- Returns  1 if the holder has a slot; slots in use
local pool, action, holder = KEYS[1], ARGV[1], ARGV[2]

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', pool, '-inf', now)

if action == 'release' then
  redis.call('ZREM', pool, holder)
  return {0, 0}
end

local held = redis.call('ZSCORE', pool, holder) ~= false
local in_use = redis.call('ZCARD', pool)
if not held and in_use < tonumber(ARGV[3]) then
  held, in_use = true, in_use + 1
end
if held then
  redis.call('ZADD', pool, now + ARGV[4], holder)
  redis.call('PEXPIRE', pool, redis.call('ZRANGE', pool, -1, -1, 'WITHSCORES')[2] - now)
end

return {held and 1 or 0, in_use}
