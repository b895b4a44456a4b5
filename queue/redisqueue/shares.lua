-- A counter is a hash of numbers with no zeros. It reads each once, and commit writes the changes.
local function counter(name)
  return {key = prefix .. name, stored = {}, values = {}}
end

-- The tally has the totals. The others have each tenant's part, and live jobs are waiting or running.
local tally, live_shares, dead_shares, done_shares = counter('tally'), counter('shares:live'), counter('shares:dead'), counter('shares:done')

local function get(c, field)
  local value = c.values[field]
  if not value then
    value = tonumber(call('HGET', c.key, field)) or 0
    c.stored[field], c.values[field] = value, value
  end
  return value
end

local function add(c, field, n)
  c.values[field] = get(c, field) + n
end

local function flush(c)
  if not next(c.values) then
    return
  end
  local changed, emptied = batch('HSET', c.key), batch('HDEL', c.key)
  for field, value in pairs(c.values) do
    if value ~= c.stored[field] and value > 0 then
      put(changed, field, value)
    elseif value ~= c.stored[field] then
      put(emptied, field)
    end
  end
  send(changed)
  send(emptied)
  c.stored, c.values = {}, {}
end

-- Every script that counts returns through this.
local function commit(output)
  send(newly_done)
  flush(tally)
  flush(live_shares)
  flush(dead_shares)
  flush(done_shares)
  return output
end

local function count_live(tenant, n)
  add(tally, 'depth', n)
  add(live_shares, tenant, n)
end

-- Reports whether tenant has the most live jobs that one may.
local function capped(tenant, most)
  return tenant ~= '' and get(live_shares, tenant) >= most
end

-- Returns an equal part of bound, among the holders and tenant.
local function share(c, tenant, bound)
  flush(c)
  return math.floor(bound / (call('HLEN', c.key) + (get(c, tenant) == 0 and 1 or 0)))
end

-- Reports whether tenant may have one more. Nothing held can be taken back, so a tenant
-- under its share may go past the bound, by as much again plus slack.
local function admits(c, tenant, total, bound, slack)
  return total < bound or tenant ~= '' and total < 2 * bound + slack and get(c, tenant) < share(c, tenant, bound)
end

