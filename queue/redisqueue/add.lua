-- Adds a run of submissions.
--
-- ARGV     the payloads that are not empty, and last, for each submission: the payload's
--          length, MaxDepth, MaxPerTenant, MaxDead, MaxAge; ID, owner, tenant, token,
--          former token, fingerprint
-- Returns  for each: the bound that refused it, or 0; depth, oldest, finished; the job's ID
local input, position, payloads, output = ARGV[#ARGV], 1, 0, {}
local longest, dead_letters, finished = oldest(), call('ZCARD', dead), get(tally, 'finished')

-- Returns the milliseconds of the longest wait for a turn, or of the wait of tenant's next
-- job if that is longer.
local function waited(tenant)
  local first_turn = score_at(turns, 0)
  if tenant == '' or not first_turn then
    return longest
  end
  return math.max(0, now - math.min(math.floor(first_turn / 1000), tonumber(call('ZSCORE', heads, tenant)) or now))
end

local function by_token(token)
  local id = token ~= '' and call('HGET', jobs, 't' .. token)
  return id and load(id)
end

-- Returns the job from format 1 that a submission repeats. Its token says nothing of the tenant.
local function by_former_token(token, tenant)
  local job = by_token(token)
  return job and job.fingerprint == '' and (job.tenant == tenant or job.tenant == job.owner) and job
end

-- A job from format 1 has no fingerprint, but has its payload until it is done. Lengths
-- are compared first, so that a script reads no more payload than it was sent.
local function differs(first, fingerprint, payload)
  if first.fingerprint ~= '' then
    return first.fingerprint ~= fingerprint
  end
  local field = 'p' .. first.id
  return first.state ~= 'd' and (call('HSTRLEN', jobs, field) ~= #payload or call('HGET', jobs, field) ~= payload)
end

while position <= #input do
  local length, max_depth, max_per_tenant, max_dead, max_age, id, owner, tenant, token, former_token, fingerprint
  length, max_depth, max_per_tenant, max_dead, max_age, id, owner, tenant, token, former_token, fingerprint, position =
    struct.unpack('<dddddI4c0I4c0I4c0I4c0I4c0I4c0', input, position)
  local payload = ''
  if length > 0 then
    payloads = payloads + 1
    payload = ARGV[payloads]
  end
  local age = longest > max_age and waited(tenant) or longest

  local refused, depth = 0, get(tally, 'depth')
  local first = token ~= '' and (by_token(token) or by_former_token(former_token, tenant))
  if first and fingerprint ~= '' and differs(first, fingerprint, payload) then
    refused = 5
  elseif first then
    id = first.id
  elseif capped(tenant, max_per_tenant) then
    refused = 1
  elseif not admits(live_shares, tenant, depth, max_depth, 0) then
    refused = 2
  elseif age > max_age then
    refused = 3
  elseif not admits(dead_shares, tenant, dead_letters, max_dead, max_depth) then
    refused = 4
  else
    local job = {
      id = id, state = 'w', attempts = 0, delivery = 0, created = now, expires = 0,
      fingerprint = fingerprint, owner = owner, tenant = tenant, token = token, error = '',
    }
    call('HSET', jobs, 'j' .. id, packed(job), 'p' .. id, payload)
    make_ready(job, now)
    count_live(tenant, 1)
    if token ~= '' then
      call('HSET', jobs, 't' .. token, id)
    end
    depth = depth + 1
  end
  output[#output + 1] = struct.pack('<BdddB', refused, depth, age, finished, #id) .. id .. string.rep(' ', 32 - #id)
end
return commit(table.concat(output))
