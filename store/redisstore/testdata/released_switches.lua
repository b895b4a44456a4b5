-- Writes any switches that it is given, and returns them all.
--
-- A switch that is cleared or expires stays until every value that it replaced
-- would have expired, so that a replica cannot restore one of those.
--
-- KEYS[1]  a hash of name to "version expires kept value", times in milliseconds
-- ARGV     the most switches allowed; then for each to write: name, value, TTL,
--          time to keep, version (0 for a new one, else it is being restored)
-- Returns  for each switch: name, value, TTL, time to keep, version; or 0 if full
local key, room = KEYS[1], tonumber(ARGV[1])

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local switches = {}
local fields = redis.call('HGETALL', key)
for i = 1, #fields, 2 do
  local version, expires, kept, value = string.match(fields[i + 1], '^(%d+) (%d+) (%d+) (.*)$')
  if kept and tonumber(kept) > now then
    switches[fields[i]] = {value = value, expires = tonumber(expires), kept = tonumber(kept), version = tonumber(version)}
    room = room - 1
  else
    redis.call('HDEL', key, fields[i])
  end
end

-- Frees the place of a switch that is only being kept. A live one never goes.
local function make_room()
  for name, switch in pairs(switches) do
    if switch.value == '' or switch.expires <= now then
      switches[name], room = nil, room + 1
      redis.call('HDEL', key, name)
      return
    end
  end
end

local written = false
for i = 2, #ARGV, 5 do
  local name, version = ARGV[i], tonumber(ARGV[i + 4])
  local old, restoring = switches[name], version > 0
  if not old and room <= 0 and not restoring then
    make_room()
    if room <= 0 then
      return 0
    end
  end
  if not restoring then -- from the clock, so that versions rise across a restart
    version = math.max(time[1] * 1000000 + time[2], old and old.version + 1 or 0)
  end
  if old and version > old.version or not old and room > 0 then
    local new = {value = ARGV[i + 1], expires = now + ARGV[i + 2], kept = math.max(now + ARGV[i + 3], old and old.kept or 0), version = version}
    switches[name], written, room = new, true, room - (old and 0 or 1)
    redis.call('HSET', key, name, string.format('%.0f %.0f %.0f ', version, new.expires, new.kept) .. new.value)
  end
end

local output, longest = {}, 0
for name, switch in pairs(switches) do
  output[#output + 1] = {name, switch.value, switch.expires - now, switch.kept - now, switch.version}
  longest = math.max(longest, switch.kept - now)
end
if written then
  redis.call('PEXPIRE', key, longest)
end
return output
