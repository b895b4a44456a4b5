-- Adds a run of submissions.
--
-- ARGV     the payloads that are not empty, and last, for each submission: the payload's
--          length, MaxDepth, MaxPerTenant, MaxDead, MaxAge; ID, owner, tenant, token
-- Returns  for each: the bound that refused it, or 0; depth, oldest, finished; the job's ID
ensure_group()
local input, position, payloads, output = ARGV[#ARGV], 1, 0, {}
local held, age, dead_letters = depth(), oldest(), call('ZCARD', dead)
local finished = call('HGET', tally, 'finished') or 0

while position <= #input do
  local length, max_depth, max_per_tenant, max_dead, max_age, id, owner, tenant, token
  length, max_depth, max_per_tenant, max_dead, max_age, id, owner, tenant, token, position =
    struct.unpack('<dddddI4c0I4c0I4c0I4c0', input, position)
  local payload = ''
  if length > 0 then
    payloads = payloads + 1
    payload = ARGV[payloads]
  end

  local refused, first = 0, token ~= '' and call('HGET', jobs, 't' .. token)
  if first and load(first) then
    id = first
  elseif tenant ~= '' and tonumber(call('HGET', tally, 's' .. tenant) or 0) >= max_per_tenant then
    refused = 1
  elseif held >= max_depth then
    refused = 2
  elseif age > max_age then
    refused = 3
  elseif dead_letters >= max_dead then
    refused = 4
  else
    local job = {id = id, state = 'w', attempts = 0, delivery = 0, created = now, expires = 0, entry = '', owner = owner, tenant = tenant, token = token, error = ''}
    call('HSET', jobs, 'j' .. id, packed(job), 'p' .. id, payload)
    call('XADD', stream, '*', 'id', id)
    count(job, 1)
    if token ~= '' then
      call('HSET', jobs, 't' .. token, id)
    end
    held = held + 1
  end
  output[#output + 1] = struct.pack('<BdddB', refused, held, age, finished, #id) .. id .. string.rep(' ', 32 - #id)
end
return table.concat(output)
