-- What every script of the queue begins with.
local stream, jobs, delayed, dead, done, tally = unpack(KEYS)
local call = redis.call
local group, consumer = 'workers', 'any' -- a job's delivery number says whose it is

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- A job is these fields, packed. The text ones each follow their length.
local layout = '<c1I4I4ddI2c0I2c0I2c0I2c0I2c0'

local function load(id)
  local packed = call('HGET', jobs, 'j' .. id)
  if not packed then
    return nil
  end
  local job = {id = id}
  job.state, job.attempts, job.delivery, job.created, job.expires, job.entry, job.owner, job.tenant, job.token, job.error =
    struct.unpack(layout, packed)
  return (job.state ~= 'd' or job.expires > now) and job or nil, job
end

local function packed(job)
  return struct.pack(layout, job.state, job.attempts, job.delivery, job.created, job.expires,
    #job.entry, job.entry, #job.owner, job.owner, #job.tenant, job.tenant, #job.token, job.token, #job.error, job.error)
end

local function save(job)
  call('HSET', jobs, 'j' .. job.id, packed(job))
end

local function forget(job)
  call('HDEL', jobs, 'j' .. job.id, 'p' .. job.id)
  if job.token ~= '' and call('HGET', jobs, 't' .. job.token) == job.id then
    call('HDEL', jobs, 't' .. job.token)
  end
end

local function count(job, n)
  if job.tenant ~= '' and call('HINCRBY', tally, 's' .. job.tenant, n) <= 0 then
    call('HDEL', tally, 's' .. job.tenant)
  end
end

local function ensure_group()
  if call('EXISTS', stream) == 0 then
    call('XGROUP', 'CREATE', stream, group, '0', 'MKSTREAM')
  end
end

local function depth()
  return call('XLEN', stream) + call('ZCARD', delayed)
end

-- The milliseconds for which the next job to run has been ready.
local function oldest()
  local entry = call('XRANGE', stream, '(' .. (call('HGET', tally, 'taken') or '0-0'), '+', 'COUNT', 1)[1]
  local since = entry and string.match(entry[1], '%d+') or call('ZRANGE', delayed, 0, 0, 'WITHSCORES')[2]
  return since and math.max(0, now - since) or 0
end

-- Ends a running job's attempt, in state 'w' (waiting), 'd' (done) or 'x' (dead).
local function finish(job, state, delay)
  call('XACK', stream, group, job.entry)
  call('XDEL', stream, job.entry)
  job.state, job.entry = state, ''
  if state ~= 'w' then
    count(job, -1)
    call('HINCRBY', tally, 'finished', 1)
  end
  if state == 'x' then -- scored so that it follows every other
    local last = call('ZRANGE', dead, -1, -1, 'WITHSCORES')[2]
    call('ZADD', dead, (last or 0) + 1, job.id)
  elseif state == 'd' then
    call('HDEL', jobs, 'p' .. job.id)
    call('RPUSH', done, job.id)
  elseif delay > 0 then
    call('ZADD', delayed, now + delay, job.id)
  else
    call('XADD', stream, '*', 'id', job.id)
  end
  save(job)
end

local function row(job, payload)
  return {job.id, job.state, job.attempts, job.delivery, job.created, job.owner, job.error, payload and call('HGET', jobs, 'p' .. job.id) or ''}
end
