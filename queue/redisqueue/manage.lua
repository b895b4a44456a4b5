-- The queue's other operations. ARGV[1] names one, and the rest are its arguments.
local action, output = ARGV[1], {}

if action == 'counts' then
  return {get(tally, 'depth'), call('ZCARD', running), call('ZCARD', dead), oldest()}

elseif action == 'extend' then -- pairs of ID and delivery; returns the IDs lost
  allow_writes()
  for i = 2, #ARGV, 2 do
    local job = load(ARGV[i])
    if job and job.state == 'r' and job.delivery == tonumber(ARGV[i + 1]) then
      call('ZADD', running, now, job.id)
    else
      output[#output + 1] = ARGV[i]
    end
  end

elseif action == 'find' then -- an ID
  local job = load(ARGV[2])
  output[1] = job and row(job, false)

elseif action == 'dead' then -- the first index, and how many at most
  local bytes = 0
  for i, id in ipairs(call('ZRANGE', dead, ARGV[2], ARGV[2] + math.min(tonumber(ARGV[3]), max_jobs) - 1)) do
    output[i] = row(load(id), true)
    bytes = bytes + #output[i][8]
    if bytes >= max_bytes then
      break
    end
  end

else -- 'redrive' or 'purge': MaxDepth, MaxPerTenant, then IDs; returns how many it looked at, and took
  local seen, taken, bytes = 0, 0, 0
  local function has_room(tenant)
    return not capped(tenant, tonumber(ARGV[3])) and admits(live_shares, tenant, get(tally, 'depth'), tonumber(ARGV[2]), 0)
  end
  while 3 + seen < #ARGV and bytes < max_bytes do
    seen = seen + 1
    local job = load(ARGV[3 + seen])
    if job and job.state == 'x' and (action == 'purge' or has_room(job.tenant)) then
      call('ZREM', dead, job.id)
      add(dead_shares, job.tenant, -1)
      if action == 'purge' then
        bytes = bytes + call('HSTRLEN', jobs, 'p' .. job.id)
        forget(job)
      else
        job.state, job.attempts = 'w', 0
        save(job)
        count_live(job.tenant, 1)
        make_ready(job, now)
      end
      taken = taken + 1
    end
  end
  output = {seen, taken}
end
return commit(output)
