-- Every script of the queue is this file, shares.lua, turns.lua, repair.lua, migrate.lua and then its own.
-- This one has the keys and the stored form of a job.
--
-- KEYS  the hash of jobs; the same in format 1
local call = redis.call
local jobs = KEYS[1]
local prefix = string.sub(jobs, 1, -#'jobs' - 1)
local running, delayed, dead, done = prefix .. 'running', prefix .. 'delayed', prefix .. 'dead', prefix .. 'done'

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- A script handles about this many jobs or bytes of payload at most, so that none is long.
local max_jobs, max_bytes = 256, 1048576

-- A script returns this when it has done a step of repair or migration in place of its own work.
local function call_again()
  return redis.error_reply('AGAIN the queue is being repaired or migrated')
end

-- A job is these fields, packed. The text ones each follow their length. Its state is
-- 'w' (waiting), 'r' (running), 'd' (done) or 'x' (dead).
local layout = '<c1I4I4ddI2c0I2c0I2c0I2c0I2c0'

local function unpacked(id, packed)
  local state, attempts, delivery, created, expires, fingerprint, owner, tenant, token, failure = struct.unpack(layout, packed)
  return {
    id = id, state = state, attempts = attempts, delivery = delivery, created = created, expires = expires,
    fingerprint = fingerprint, owner = owner, tenant = tenant, token = token, error = failure,
  }
end

local function packed(job)
  return struct.pack(layout, job.state, job.attempts, job.delivery, job.created, job.expires,
    #job.fingerprint, job.fingerprint, #job.owner, job.owner, #job.tenant, job.tenant, #job.token, job.token, #job.error, job.error)
end

-- Returns a job unless it is done and past its retention, and then the job in any case.
local function load(id)
  local stored = call('HGET', jobs, 'j' .. id)
  if not stored then
    return nil
  end
  local job = unpacked(id, stored)
  return (job.state ~= 'd' or job.expires > now) and job or nil, job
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

local function row(job, with_payload)
  local payload = with_payload and call('HGET', jobs, 'p' .. job.id) or ''
  return {job.id, job.state, job.attempts, job.delivery, job.created, job.owner, job.error, payload, job.tenant}
end

-- Returns the score at an index of a sorted set, or nil.
local function score_at(key, index)
  return tonumber(call('ZRANGE', key, index, index, 'WITHSCORES')[2])
end

-- A script may write on a full server once it has deleted. The queue must drain then.
local function allow_writes()
  call('HDEL', jobs, '')
end

-- A batch gathers the arguments of one command on one key, since each call has a cost. What is
-- put in a batch must be neither read nor written otherwise until that is sent.
local function batch(command, key)
  return {command = command, key = key, n = 0}
end

local function send(b)
  if b.n > 0 then
    call(b.command, b.key, unpack(b, 1, b.n))
    b.n = 0
  end
end

local function put(b, first, second)
  b[b.n + 1], b[b.n + 2] = first, second
  b.n = b.n + (second and 2 or 1)
  if b.n >= 2 * max_jobs then -- unpack has a limit
    send(b)
  end
end

local newly_done = batch('RPUSH', done)

