-- Ends a run of attempts, and forgets the oldest jobs that are done.
--
-- ARGV[1]  for each: delivery, delay, retention, MaxDone, 1 if free; state, ID, error
-- Returns  a byte for each
local input, position, ended, max_done = ARGV[1], 1, 0, math.huge
local leases, payloads = batch('ZREM', running), batch('HDEL', jobs)
allow_writes()

while position <= #input do
  local delivery, delay, retention, most, free, state, id, failure
  delivery, delay, retention, most, free, state, id, failure, position = struct.unpack('<dddddI4c0I4c0I4c0', input, position)
  local job = load(id)
  if job and job.state == 'r' and job.delivery == delivery then
    job.attempts, job.expires = job.attempts - free, now + retention
    if failure ~= '' then
      job.error = failure
    end
    finish(job, state, delay)
    put(leases, id)
    if state == 'd' then
      put(payloads, 'p' .. id)
      max_done = most
    end
  end
  ended = ended + 1
end
send(leases)
send(payloads)
send(newly_done)
forget_done(4 * ended + 16, max_done) -- enough that a backlog clears
return commit(string.rep('.', ended))
