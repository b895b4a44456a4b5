-- Writes some switches, or reads them all if any has changed.
--
-- A switch that is cleared or expires stays until every value that it replaced
-- would have expired, so that a replica cannot restore one of those.
--
-- KEYS[1]  a hash of name to "version expires kept value", times in milliseconds.
--          The empty name holds a stamp, which a read sets and a write removes. A script
--          that knows of no stamp removes it too, as it does any field of another form.
-- ARGV     'read'; the stamp of the last read
--          'write'; the most switches allowed; how the names of blocks begin; then for
--          each: name, value, TTL, time to keep, version (0 for a new one, else it is
--          being restored)
-- Returns  the stamp; then for each switch read or written: name, value, TTL, time to
--          keep, version. A switch for which there is no room is left out.
local key, call = KEYS[1], redis.call

local stamp = ARGV[1] == 'read' and call('HGET', key, '')
if stamp == ARGV[2] then
  return {stamp}
end

local time = call('TIME')
local micros = time[1] * 1000000 + time[2]
local now = math.floor(micros / 1000)
local output = {''}

local function parse(field)
  local version, expires, kept, value = string.match(field or '', '^(%d+) (%d+) (%d+) (.*)$')
  if kept and tonumber(kept) > now then
    return {value = value, expires = tonumber(expires), kept = tonumber(kept), version = tonumber(version)}
  end
end

local function report(name, switch)
  output[#output + 1] = {name, switch.value, switch.expires - now, switch.kept - now, switch.version}
end

-- Visits the switches that are still kept, and removes the others.
local function each(visit)
  local fields = call('HGETALL', key)
  for i = 1, #fields, 2 do
    local switch = parse(fields[i + 1])
    if switch then
      visit(fields[i], switch)
    elseif fields[i] ~= '' then
      call('HDEL', key, fields[i])
    end
  end
end

if ARGV[1] == 'read' then
  each(report)
  if not stamp and #output > 1 then
    stamp = string.format('at %d', micros)
    if type(redis.pcall('HSET', key, '', stamp)) ~= 'number' then -- a full server can still be read
      stamp = false
    end
  end
  output[1] = stamp or ''
  return output
end

local limit, block_prefix = tonumber(ARGV[2]), ARGV[3]

local function is_block(name)
  return string.sub(name, 1, #block_prefix) == block_prefix
end

-- Blocks and other switches are counted apart, so that neither can crowd out the other.
-- A new switch may take the place of one that is only being kept. A live one never goes.
local function has_room(name, restoring)
  if call('HLEN', key) < limit then
    return true
  end
  local count, spare = 0, nil
  each(function(other, switch)
    if is_block(other) == is_block(name) then
      count = count + 1
      spare = (switch.value == '' or switch.expires <= now) and other or spare
    end
  end)
  if count >= limit and spare and not restoring then
    count = count - call('HDEL', key, spare)
  end
  return count < limit
end

for i = 4, #ARGV, 5 do
  local name, version = ARGV[i], tonumber(ARGV[i + 4])
  local old, restoring = parse(call('HGET', key, name)), version > 0
  if not restoring then -- from the clock, so that versions rise across a restart
    version = math.max(micros, old and old.version + 1 or 0)
  end
  if old and version > old.version or not old and has_room(name, restoring) then
    local new = {value = ARGV[i + 1], expires = now + ARGV[i + 2], kept = math.max(now + ARGV[i + 3], old and old.kept or 0), version = version}
    call('HSET', key, name, string.format('%.0f %.0f %.0f ', version, new.expires, new.kept) .. new.value)
    call('HDEL', key, '')
    call('PEXPIRE', key, string.format('%d', math.max(call('PTTL', key), new.kept - now, 1)))
    report(name, new)
  elseif not old and restoring then
    break -- looking for room is slow, so the others wait for the next poll
  end
end
return output
