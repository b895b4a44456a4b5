-- Requeues jobs whose lease or delay is over, and starts some.
--
-- ARGV  how many; the lease in milliseconds; the most attempts; the error of a lost job;
--       1 to spare a job at its first loss; then pairs of a tenant and its limit
local wanted, lease, attempts = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local worker_lost, spare_first_loss = ARGV[4], ARGV[5] == '1'
allow_writes()

-- Removes the IDs scored up to a time, and passes on their jobs.
local function each_due(key, latest, handle)
  for _, id in ipairs(call('ZRANGEBYSCORE', key, '-inf', latest, 'LIMIT', 0, max_jobs)) do
    call('ZREM', key, id)
    local job = load(id)
    if job then
      handle(job)
    end
  end
end

each_due(running, now - lease, function(job)
  local fatal = job.attempts >= attempts and (job.error == worker_lost or not spare_first_loss)
  job.error = worker_lost
  finish(job, fatal and 'x' or 'w', 0)
end)
each_due(delayed, now, function(job)
  make_ready(job, now)
end)

local output, bytes = {}, 0
local records, leases = batch('HSET', jobs), batch('ZADD', running)
local new_turns, new_heads = batch('ZADD', turns), batch('ZADD', heads)
local started = string.format('%.0f', now) -- Redis would format a number once for each job

-- Starts up to n jobs of a tenant, and reports whether it may have more.
local function start(tenant, n)
  local entries = call('LPOP', lane_prefix .. tenant, n) or {}
  for i, entry in ipairs(entries) do
    if bytes >= max_bytes then
      for unstarted = #entries, i, -1 do
        call('LPUSH', lane_prefix .. tenant, entries[unstarted])
      end
      return true
    end
    local _, id = struct.unpack(lane_layout, entry)
    local job = load(id)
    if job then
      job.state, job.attempts, job.delivery = 'r', job.attempts + 1, job.delivery + 1
      put(records, 'j' .. id, packed(job))
      put(leases, started, id)
      output[#output + 1] = row(job, true)
      bytes = bytes + #output[#output][8]
    end
  end
  return #entries == n
end

-- Sends a lane that was served to the back, or removes it if it is empty.
local function end_turn(tenant)
  local head = call('LINDEX', lane_prefix .. tenant, 0)
  if head then
    put(new_turns, next_turn(), tenant)
    put(new_heads, (struct.unpack(lane_layout, head)), tenant)
  else
    call('ZREM', turns, tenant)
    call('ZREM', heads, tenant)
  end
end

-- Serves lanes in rotation. The steps are small, so that a batch cut short by large payloads is still shared.
local function deal(lanes)
  local open = lanes
  while #open > 0 do
    local step, still_open = math.max(1, math.min(16, math.floor((wanted - #output) / #open))), {}
    for _, lane in ipairs(open) do
      local n = math.min(step, lane.limit, wanted - #output)
      if n > 0 and bytes < max_bytes then
        lane.limit, lane.served = lane.limit - n, true
        if start(lane.tenant, n) then
          still_open[#still_open + 1] = lane
        end
      end
    end
    open = still_open
  end
  for _, lane in ipairs(lanes) do
    if lane.served then
      end_turn(lane.tenant)
    end
  end
end

local free, limited, is_limited = {}, {}, {}
for i = 6, #ARGV, 2 do
  limited[#limited + 1] = {tenant = ARGV[i], limit = tonumber(ARGV[i + 1])}
  is_limited[ARGV[i]] = true
  call('ZADD', turns, 'XX', next_turn(), ARGV[i])
end
for _, tenant in ipairs(call('ZRANGE', turns, 0, math.min(wanted, max_jobs))) do
  if not is_limited[tenant] then
    free[#free + 1] = {tenant = tenant, limit = wanted}
  end
end
deal(free)
deal(limited)

send(records)
send(leases)
send(new_turns)
send(new_heads)
if #output == 0 then -- no job may end soon to do this, and a full server needs the room
  forget_done(max_jobs, math.huge)
end
return commit(output)
