-- Moves jobs from format 1, a step at a time. A script does its own work only once none is
-- left, and looks every time, since a replica that has yet to be upgraded may add more.
if call('EXISTS', KEYS[2]) == 1 then
  local former_jobs = KEYS[2]
  local former = string.sub(former_jobs, 1, -#'jobs' - 1)
  local stream, group = former .. 'stream', 'workers'
  local moved, bytes = 0, 0
  allow_writes()

  -- Moves a job's fields, payload and token. Format 1 has the same layout, with a stream
  -- entry in place of the fingerprint, and no tenant unless MaxPerTenant was set.
  local function move(id)
    moved = moved + 1
    local stored, payload = unpack(call('HMGET', former_jobs, 'j' .. id, 'p' .. id))
    if not stored then
      return nil
    end
    local job = unpacked(id, stored)
    job.fingerprint, job.tenant = '', job.tenant ~= '' and job.tenant or job.owner
    save(job)
    if payload then
      call('HSET', jobs, 'p' .. id, payload)
      bytes = bytes + #payload
    end
    if call('HGET', former_jobs, 't' .. job.token) == id then
      call('HSETNX', jobs, 't' .. job.token, id)
      call('HDEL', former_jobs, 't' .. job.token)
    end
    call('HDEL', former_jobs, 'j' .. id, 'p' .. id)
    if job.state == 'w' or job.state == 'r' then
      count_live(job.tenant, 1)
    end
    return job
  end

  -- Each of these moves one job, and reports whether it found one.
  local function from_stream()
    local entry = call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
    if not entry then
      return false
    end
    local job = move(entry[2][2])
    if job and job.state == 'r' then
      local lease = call('XPENDING', stream, group, entry[1], entry[1], 1)[1]
      call('ZADD', running, now - (lease and lease[3] or 0), job.id)
    elseif job then
      make_ready(job, tonumber(string.match(entry[1], '%d+')))
    end
    call('XACK', stream, group, entry[1])
    call('XDEL', stream, entry[1])
    return true
  end

  local function from_delayed()
    local id, due = unpack(call('ZPOPMIN', former .. 'delayed'))
    if id and move(id) then
      call('ZADD', delayed, due, id)
    end
    return id
  end

  local function from_ended()
    local id = call('LPOP', former .. 'done') or call('ZPOPMIN', former .. 'dead')[1]
    local job = id and move(id)
    if job then
      file_ended(job)
    end
    return id
  end

  for _, move_one in ipairs({from_stream, from_delayed, from_ended}) do
    while call('EXISTS', former_jobs) == 1 do
      if moved >= max_jobs or bytes >= max_bytes then
        return commit(call_again())
      end
      if not move_one() then
        break
      end
    end
  end
  add(tally, 'finished', tonumber(call('HGET', former .. 'tally', 'finished')) or 0)
  call('UNLINK', stream, former .. 'delayed', former .. 'done', former .. 'dead', former .. 'tally')
  commit()
end

