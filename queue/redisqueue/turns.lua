-- Jobs that are ready wait in a lane for each tenant: a list of a time and an ID, packed.
-- The set turns scores each lane by the microsecond at which it began to wait for its turn,
-- and heads by the millisecond at which its first job was ready.
local turns, heads, lane_prefix = prefix .. 'turns', prefix .. 'heads', prefix .. 'ready:'
local lane_layout = '<dI2c0'

local last_turn
local function to_back(tenant, condition)
  last_turn = math.max((last_turn or score_at(turns, -1) or 0) + 1, now * 1000)
  call('ZADD', turns, condition, last_turn, tenant)
end

local function make_ready(job, since)
  if call('RPUSH', lane_prefix .. job.tenant, struct.pack(lane_layout, since, #job.id, job.id)) == 1 then
    to_back(job.tenant, 'NX')
    call('ZADD', heads, since, job.tenant)
  end
end

-- Sends a lane that was served to the back, or removes it if it is empty.
local function end_turn(tenant)
  local head = call('LINDEX', lane_prefix .. tenant, 0)
  if head then
    to_back(tenant, 'XX')
    call('ZADD', heads, (struct.unpack(lane_layout, head)), tenant)
  else
    call('ZREM', turns, tenant)
    call('ZREM', heads, tenant)
  end
end

-- Returns the milliseconds of the longest wait for a turn, or of the wait of tenant's next
-- job if that is longer. An empty tenant stands for all.
local first_turn
local function waited(tenant)
  first_turn = first_turn or score_at(turns, 0) or 1000 * (score_at(delayed, 0) or now)
  local head = tenant == '' and score_at(heads, 0) or tonumber(call('ZSCORE', heads, tenant))
  return math.max(0, now - math.min(math.floor(first_turn / 1000), head or now))
end

-- Files a job as done or dead, after every other.
local function file_ended(job)
  if job.state == 'd' then
    call('RPUSH', done, job.id)
    add(done_shares, job.tenant, 1)
  else
    call('ZADD', dead, (score_at(dead, -1) or 0) + 1, job.id)
    add(dead_shares, job.tenant, 1)
  end
end

-- Ends a running job's attempt, in a new state.
local function finish(job, state, delay)
  call('ZREM', running, job.id)
  job.state = state
  save(job)
  if state == 'd' then
    call('HDEL', jobs, 'p' .. job.id)
  end
  if state ~= 'w' then
    count_live(job.tenant, -1)
    add(tally, 'finished', 1)
    file_ended(job)
  elseif delay > 0 then
    call('ZADD', delayed, now + delay, job.id)
  else
    make_ready(job, now)
  end
end

