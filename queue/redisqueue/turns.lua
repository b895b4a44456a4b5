-- Jobs that are ready wait in a lane for each tenant: a list of a time and an ID, packed.
-- The set turns scores each lane by the microsecond at which it began to wait for its turn,
-- and heads by the millisecond at which its first job was ready.
local turns, heads, lane_prefix = prefix .. 'turns', prefix .. 'heads', prefix .. 'ready:'
local lane_layout = '<dI2c0'

-- Returns a score that is behind every lane's.
local last_turn
local function next_turn()
  last_turn = math.max((last_turn or score_at(turns, -1) or 0) + 1, now * 1000)
  return last_turn
end

-- A lane that has jobs has a turn too, unless the set of turns was lost. A script checks each once.
local checked = {}
local function make_ready(job, since)
  local length = call('RPUSH', lane_prefix .. job.tenant, struct.pack(lane_layout, since, #job.id, job.id))
  if length == 1 or not checked[job.tenant] and not call('ZSCORE', turns, job.tenant) then
    call('ZADD', turns, next_turn(), job.tenant)
    call('ZADD', heads, since, job.tenant)
  end
  checked[job.tenant] = true
end

-- Returns the milliseconds for which the oldest job that is ready has been.
local function oldest()
  return math.max(0, now - (score_at(heads, 0) or score_at(delayed, 0) or now))
end

-- Files a job as done or dead, after every other.
local function file_ended(job)
  if job.state == 'd' then
    put(newly_done, job.id)
    add(done_shares, job.tenant, 1)
  else
    call('ZADD', dead, (score_at(dead, -1) or 0) + 1, job.id)
    add(dead_shares, job.tenant, 1)
  end
end

-- Gives a new state to a job whose lease has ended.
local function finish(job, state, delay)
  job.state = state
  save(job)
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

-- Looks at up to n of the oldest jobs that are done, and forgets those past their retention or beyond
-- max_done. Tenants with under half an equal share are passed over. They hold under half of max_done.
local function forget_done(n, max_done)
  local excess, equal_share = call('LLEN', done) - max_done, nil
  for _ = 1, n do
    local id = call('LINDEX', done, 0)
    local live, job = load(id or '')
    if not id or live and excess <= 0 then
      break
    end
    call('LPOP', done)
    equal_share = equal_share or live and share(done_shares, job.tenant, max_done)
    if live and 2 * get(done_shares, job.tenant) < equal_share then
      call('RPUSH', done, id)
    else
      excess = excess - 1
      if job then
        add(done_shares, job.tenant, -1)
        forget(job)
      end
    end
  end
end

